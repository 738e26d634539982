"""The ways to choose where to sample. None of them sees the simulator."""
