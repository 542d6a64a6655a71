"""The steps that can follow a product, as a case lists them under `epilogue`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from cubevec.number_formats.catalog import NumberFormat
from cubevec.reading.schema import canonical

StepName = Literal[
    "scale",
    "bias",
    "residual",
    "relu",
    "gelu",
    "silu",
    "swiglu",
    "row_sum",
    "row_sum_squares",
    "save",
    "requantize",
    "discard",
]
_ALIASES = {"requantise": "requantize", "residual_add": "residual", "swish": "silu"}
ENDINGS = ("requantize", "discard")
"""Steps that say what becomes of the result."""


def _step_names(value: Any) -> Any:
    """A list, or its items in one string, as a table's cell holds them."""
    words = value.replace(",", " ").replace("+", " ").split() if isinstance(value, str) else value
    if not isinstance(words, list | tuple):
        raise ValueError(f"must be a list of steps such as [bias, gelu], not {value!r:.60}")
    names = [_ALIASES.get(canonical(word), canonical(word)) for word in words]
    return [] if names == ["none"] else names


Steps = Annotated[tuple[StepName, ...], BeforeValidator(_step_names)]


def check_steps(steps: tuple[StepName, ...], n: int, out_dtype: NumberFormat) -> None:
    """Raise ValueError unless the steps make sense in this order."""
    for at, step in enumerate(steps):
        if step in steps[:at]:
            raise ValueError(f"epilogue: {step} is listed twice; keep one")
        if step in ENDINGS and at < len(steps) - 1:
            raise ValueError(f"epilogue: nothing can follow {step}; make it the last step")
    if "swiglu" in steps and n % 2:
        raise ValueError(f"epilogue: swiglu pairs gate and up columns, so n must be even, not {n}")
    if "requantize" in steps and not out_dtype.is_quantized:
        raise ValueError(
            f"epilogue: requantize gives out_dtype, which is {out_dtype.name}; set it to a format such as mxfp8"
        )
    if "discard" in steps and not {"row_sum", "row_sum_squares", "save"} & set(steps):
        raise ValueError(
            "epilogue: with discard nothing is written; add row_sum or row_sum_squares before it"
        )
