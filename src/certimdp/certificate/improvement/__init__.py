"""How much better one policy is than another: docs/proofs/improvement.md."""
