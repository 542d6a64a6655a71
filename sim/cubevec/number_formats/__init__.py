"""Number formats: their sizes, and quantising real values to them."""
