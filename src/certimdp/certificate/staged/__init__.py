"""The proof in stages: fresh samples of a policy that a pilot chose."""
