"""Turning the calls that a method wants into a way through an environment."""
