"""Bounds whose witness moves with the distribution of a shock. See docs/proofs/shocks.md."""
