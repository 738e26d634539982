"""The published methods."""
