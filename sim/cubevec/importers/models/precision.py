"""The pair of number formats that a linear is computed in, and the names that such pairs go by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.modules import Patterns
from cubevec.number_formats.catalog import FORMATS, NumberFormat


class Precision(NamedTuple):
    """None stands for the model's own dtype."""

    w_dtype: NumberFormat | None = None
    a_dtype: NumberFormat | None = None


UNQUANTISED = Precision()


def named(w_dtype: str, a_dtype: str | None = None) -> Precision:
    return Precision(FORMATS[w_dtype], FORMATS[a_dtype] if a_dtype else None)


def in_groups(element: str, group_size: int, zero_point: bool = False, scale: str = "fp16") -> NumberFormat:
    """`element` with a scale for each group along k.

    One scale for a whole row or tensor (a `group_size` of 0 or -1) is applied to the matmul's result,
    so it leaves the plain element type.
    """
    if group_size <= 0:
        return FORMATS[element]
    return NumberFormat(element=element, scale=scale, block_cols=group_size, zero_point=zero_point)


SCHEMES = {
    "w8a8": named("int8", "int8"),
    "w8a16": named("int8"),
    "w4a16": named("int4_g128"),
    "w4a8": named("int4", "int8"),
    "w4a4": named("int4", "int4"),
    "w8a8_fp8": named("fp8_block", "fp8_block"),
    "w4a8_fp8": named("int4_g128", "fp8_e4m3"),
    "w8a8_mxfp8": named("mxfp8", "mxfp8"),
    "w4a8_mxfp4": named("mxfp4", "mxfp8"),
    "w4a4_mxfp4": named("mxfp4", "mxfp4"),
    "w4a4_nvfp4": named("nvfp4", "nvfp4"),
}


@dataclass(frozen=True)
class Quantisation:
    """How a checkpoint stores its modules."""

    precision_of: Callable[[tuple[str, ...]], Precision] = lambda names: UNQUANTISED
    """The precision of the module that goes by any of these names."""
    kv_dtype: NumberFormat | None = None
    spared_groups: tuple[str, ...] = ("router", "lm_head")
    """Groups that the method leaves alone although no skip list names them."""
    value_dtype: NumberFormat | None = None
    """That of the cached values, where it is not the keys'."""
    warnings: tuple[str, ...] = ()


def skip_list(settings: JsonObject) -> list[str]:
    """The modules that are not quantised, under any of the keys that methods use for them."""
    keys = ("modules_to_not_convert", "ignored_layers", "exclude_modules", "ignore")
    return [name for key in keys for name in settings.words(key)]


def all_but_skipped(settings: JsonObject, precision: Precision) -> Quantisation:
    """One precision for every module that the skip list leaves."""
    skipped = Patterns(skip_list(settings), settings.where)
    return Quantisation(lambda names: UNQUANTISED if skipped.select(names) else precision)
