"""Seeded tensors, for when no real weights are at hand."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.errors import InputError, suggestion
from cubevec.number_formats.pieces import LazyTensor, array_tensor
from cubevec.reading.schema import canonical

MAX_SYNTHETIC_VALUES = 2**26
_OUTLIER_SPACING = 256
_OUTLIER_FACTOR = 30


def _outliers(generator: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """A few columns far larger than the rest, as in an LLM's activations."""
    values = generator.standard_normal(shape, np.float32)
    values[..., ::_OUTLIER_SPACING] *= _OUTLIER_FACTOR
    return values


DISTRIBUTIONS: Mapping[str, Callable[[np.random.Generator, tuple[int, ...]], Floats]] = {
    "gaussian": lambda generator, shape: generator.standard_normal(shape, np.float32),
    "uniform": lambda generator, shape: generator.uniform(-1, 1, shape),
    "laplace": lambda generator, shape: generator.laplace(size=shape),
    "student_t": lambda generator, shape: generator.standard_t(4, shape),
    "outliers": _outliers,
}


def synthetic_tensor(distribution: str, shape: tuple[int, ...], seed: int) -> LazyTensor:
    """FP32 values drawn from one of `DISTRIBUTIONS`."""
    name = "gaussian" if canonical(distribution) == "normal" else canonical(distribution)
    if name not in DISTRIBUTIONS:
        raise InputError(f"synthetic: '{distribution}' is not known; {suggestion(name, DISTRIBUTIONS)}")
    if not 1 <= len(shape) <= 8 or min(shape) < 1 or math.prod(shape) > MAX_SYNTHETIC_VALUES:
        raise InputError(f"shape: must be 1 to 8 sizes and 1 to {MAX_SYNTHETIC_VALUES:,} values, not {shape}")
    if seed < 0:
        raise InputError(f"seed: must be 0 or more, not {seed}")
    return array_tensor(name, DISTRIBUTIONS[name](np.random.default_rng(seed), shape).astype(np.float32))
