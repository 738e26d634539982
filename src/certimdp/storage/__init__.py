"""The files of a run folder. docs/reference/format.md describes them."""
