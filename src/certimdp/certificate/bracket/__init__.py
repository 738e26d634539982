"""The bracket bound: a ceiling on the optimum less a floor under the policy."""
