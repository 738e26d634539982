"""The explicit formats of PRISM and Storm."""
