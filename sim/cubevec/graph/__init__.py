"""Typed ops joined by tensors: a case, a model's step, and what follows from the tensors' lives."""
