"""Where outcomes come from: each kind of step function, and a known model."""
