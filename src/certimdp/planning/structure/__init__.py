"""What the graph of a model decides, whatever the probabilities."""
