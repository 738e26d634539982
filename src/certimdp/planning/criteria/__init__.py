"""The exact solver of each criterion."""
