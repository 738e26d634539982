"""The advantage bound for large models, which holds no dense matrix: docs/proofs/sparse.md."""
