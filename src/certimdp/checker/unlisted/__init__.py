"""The proof `unlisted-1`: docs/proofs/unlisted.md."""
