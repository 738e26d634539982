"""Sweeps, Krylov steps and factors, which every criterion's solver shares."""
