"""Certificates recomputed with numpy and scipy alone, and none of the prover's code."""
