"""Simulators, the ways to run them, and the checks that they are sound."""
