"""A whole model: its step as a list of ops, each simulated once."""
