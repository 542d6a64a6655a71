"""A language model, its share on each chip, and one step of it as a Graph."""
