"""The user's names for states and actions, as objects, as text and as sets."""
