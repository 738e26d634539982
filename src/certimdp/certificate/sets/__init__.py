"""The confidence sets: a ball of distributions at each pair."""
