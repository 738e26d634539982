"""From counts to a proved bound on a policy's loss. The proofs are in docs/proofs."""
