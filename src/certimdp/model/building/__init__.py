"""Rows and arrays, checked and turned into a model."""
