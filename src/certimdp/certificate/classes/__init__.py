"""Average reward where the gain differs between states. See docs/proofs/classes.md."""
