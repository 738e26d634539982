"""The numbers that make a model easy or hard to learn."""
