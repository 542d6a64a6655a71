"""A Program's results beside its reference's, and how far rounding alone can take them apart."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import element_info
from cubevec.number_formats.quantize import round_trip
from cubevec.ops.references import Arrays

_HALF_ULP = {"bf16": 2.0**-8, "fp16": 2.0**-11, "tf32": 2.0**-11, "fp8_e4m3": 2.0**-4, "fp8_e5m2": 2.0**-3}
_ROUNDINGS = 4  # both operands, a result between kernels, and the output
_FP32_SUMS = 2e-5
_ROOM_FOR_TIES = 2  # a value near a tie may round the other way than the reference's
_FEW_VALUES, _TRIALS, _ROOM_FOR_CHANCE = 256, 6, 3


@dataclass(frozen=True)
class OutputCheck:
    """One output tensor."""

    name: str
    relative_error: float
    """The norm of the error over the norm of the reference."""
    max_error: float
    """The largest error over the reference's largest magnitude."""
    tolerance: float
    """What the types on the way can explain, for both."""
    missing_values: int
    """Never written, computed from what was never written, or not finite. They count as zeros."""

    @property
    def passed(self) -> bool:
        """Whether rounding explains all of the difference."""
        return max(self.relative_error, self.max_error) <= self.tolerance and not self.missing_values


def compare_output(
    name: str, result: Floats, expected: Floats, dtype: NumberFormat, rounded_to: Collection[str]
) -> OutputCheck:
    """`rounded_to` names the element types that rounded a value while `result` was made."""
    missing = ~np.isfinite(result)
    if dtype.is_quantized and dtype.scale is None:  # such an output saturates, and that is no error
        largest = element_info(dtype.element).largest
        expected = expected.clip(-largest - element_info(dtype.element).is_integer, largest)
    coarse = dtype.is_quantized or dtype.element == "int32"
    tolerance = _FP32_SUMS + _ROUNDINGS * _half_ulp(set(rounded_to) - ({dtype.element} if coarse else set()))
    if coarse:
        tolerance += _ROOM_FOR_TIES * max(errors(round_trip(expected, dtype), expected))
    relative_error, max_error = errors(np.where(missing, 0, result), expected)
    return OutputCheck(name, relative_error, max_error, _short(tolerance), int(missing.sum()))


def allowing_for_chance(
    output: OutputCheck, compute: Callable[[Arrays], Arrays], operands: Arrays, rounded_to: Collection[str]
) -> OutputCheck:
    """In an output of few values a sum may cancel, which magnifies rounding. Noise of that size shows how much."""
    expected, generator = compute(operands)[output.name], np.random.default_rng(0)
    if expected.size > _FEW_VALUES:
        return output
    noise = max(_half_ulp(rounded_to), _FP32_SUMS / _ROUNDINGS)
    moved = 0.0
    for _ in range(_TRIALS):
        noisy = {
            name: values * (1 + noise * (2 * generator.random(values.shape, np.float32) - 1))
            for name, values in operands.items()
        }
        moved = max(moved, *errors(compute(noisy)[output.name], expected))
    return replace(output, tolerance=_short(output.tolerance + _ROOM_FOR_CHANCE * moved))


def errors(result: Floats, expected: Floats) -> tuple[float, float]:
    """The relative error by norm, and by largest magnitude."""
    difference = result - expected
    norms = [math.sqrt(np.square(each, dtype=np.float64).sum()) for each in (difference, expected)]
    largest = [float(np.abs(each).max()) for each in (difference, expected)]
    return _short(norms[0] / (norms[1] or 1)), _short(largest[0] / (largest[1] or 1))


def _half_ulp(elements: Collection[str]) -> float:
    return max((_HALF_ULP.get(element, 0) for element in elements), default=0)


def _short(value: float) -> float:
    """Later digits depend on the order in which BLAS sums."""
    return float(f"{value:.3g}")
