"""The files of a run folder. docs/format.md describes them."""
