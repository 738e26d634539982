"""A fixed number of steps, which share their counts. See docs/proofs/horizon.md."""
