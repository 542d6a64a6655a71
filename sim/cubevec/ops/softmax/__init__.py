"""`softmax`."""
