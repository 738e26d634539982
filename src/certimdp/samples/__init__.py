"""Counts of outcomes: adding them, merging them, and the model that they suggest."""
