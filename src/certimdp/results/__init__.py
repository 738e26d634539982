"""What `learn` and `certify` return, as data."""
