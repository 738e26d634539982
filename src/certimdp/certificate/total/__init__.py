"""Total reward and reachability, which have no discount. See docs/proofs/total.md."""
