"""`embedding`."""
