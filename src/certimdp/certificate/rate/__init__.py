"""Average reward per unit of time: docs/proofs/rate.md."""
