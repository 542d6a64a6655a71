"""Whole language models, read from a checkpoint's config or from a description of our own."""

from cubevec.importers.models.load import bundled_models, load_model
from cubevec.importers.models.overrides import is_override_key

__all__ = ["bundled_models", "is_override_key", "load_model"]
