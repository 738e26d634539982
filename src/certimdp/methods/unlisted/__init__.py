"""The answer to a task whose states are not listed, and where to sample for it."""
