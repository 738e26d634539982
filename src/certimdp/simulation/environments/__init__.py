"""Simulators that only reset and step."""
