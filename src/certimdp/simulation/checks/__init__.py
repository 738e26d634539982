"""Checks that a simulator's samples are independent."""
