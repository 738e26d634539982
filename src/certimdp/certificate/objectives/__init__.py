"""What a policy is worth: an objective for each criterion, in the standard form of the proofs."""
