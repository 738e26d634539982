"""Random streams, jobs and workers."""
