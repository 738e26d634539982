"""The proofs for large models, which hold no dense matrix: docs/proofs/sparse.md."""
