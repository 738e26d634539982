"""States that are not listed, as a listed problem: docs/proofs/unlisted.md."""
