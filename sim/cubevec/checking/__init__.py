"""A Program executed with NumPy: its flat code, on real arrays, watched for races."""
