"""`pointwise`."""
