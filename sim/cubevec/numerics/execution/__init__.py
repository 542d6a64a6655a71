"""See `cubevec.numerics`."""
