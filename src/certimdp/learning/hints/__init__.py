"""Which declaration would narrow a wide bound, found by trying it."""
