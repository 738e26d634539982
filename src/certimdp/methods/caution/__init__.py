"""The policy to recommend from scarce samples. No proof rests on how it is chosen."""
