"""The checks of an improvement, and of a randomised policy: docs/proofs/improvement.md."""
