"""`rmsnorm`."""
