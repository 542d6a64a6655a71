"""Which types the cube multiplies: the stored ones where it can, otherwise wider ones."""

from typing import NamedTuple

from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FORMATS, NumberFormat, SparseFormat, holds_exactly
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.digits import digits_of

_NARROW_TYPES = ("int8", "fp8_e4m3")
_CONVERTING_KEYS = ("pipeline", "upcast", "dequant_", "panel_k", "workspace_slots", "cast_on", "stream_k")


class OperandTypes(NamedTuple):
    """One operand on its way to the cube."""

    stored: NumberFormat
    """What the main loop loads. Late scales are no part of it."""
    multiplied: NumberFormat
    late_scales: NumberFormat | None = None
    """The whole format, where it has scales for whole rows that wait for the result."""


def operand_types(case: ProductCase, chip: Chip, schedule: Schedule) -> tuple[OperandTypes, OperandTypes]:
    """The types of A and of W. What differs from the stored type is converted first."""
    a, w = case.a_format, case.w_dtype
    if schedule.pipeline == "planes":
        return _as_planes(case, chip, schedule)
    left, right = _cube_types(case, chip, schedule)
    weight = _operand(w, right)
    if case.w_sparsity:
        _check_sparse(case, chip, weight)
        sparse = SparseFormat.of(weight.stored)
        weight = OperandTypes(sparse, sparse, weight.late_scales)
    return _operand(a, left), weight


def suits_planes(case: ProductCase, chip: Chip, stated: Schedule) -> bool:
    """Two planes of INT4 cost the cube what one of INT8 does, and then nothing has to widen the weight."""
    converting = any(key.startswith(_CONVERTING_KEYS) for key in stated.stated())
    formats = _without_row_scales(case.a_format).name, case.w_dtype.element, case.w_dtype.block_cols
    return (
        formats == ("int8", "int4", 0)
        and chip.cube_kind != chip.vector_kind
        and chip.cube_unit.reads(FORMATS["int4"])
        and not (converting or case.w_sparsity)
    )


def _as_planes(case: ProductCase, chip: Chip, schedule: Schedule) -> tuple[OperandTypes, OperandTypes]:
    """The weights' elements go to the cube as they are, and that pipeline applies their scales itself."""
    a, elements = _without_row_scales(case.a_format), FORMATS[case.w_dtype.element]
    digits_of(a, case.w_dtype)
    if not chip.cube_unit.reads(elements):
        raise InputError(f"pipeline: planes needs a cube that takes {elements.name}, unlike {chip.name}'s")
    if case.w_sparsity or schedule.upcast:
        raise InputError("pipeline: planes multiplies dense weights as stored; remove upcast and w_sparsity")
    late_scales = case.a_format if a != case.a_format else None
    return OperandTypes(a, elements, late_scales), OperandTypes(elements, elements)


def _operand(stored: NumberFormat, multiplied: NumberFormat) -> OperandTypes:
    elements = _without_row_scales(stored)
    if elements != stored and holds_exactly(multiplied.element, stored.element):
        return OperandTypes(elements, multiplied, stored)
    return OperandTypes(stored, multiplied)


def _without_row_scales(stored: NumberFormat) -> NumberFormat:
    """A scale that is the same all along k can multiply the result instead."""
    return stored if stored.block_cols or stored.zero_point else FORMATS[stored.element]


def _cube_types(case: ProductCase, chip: Chip, schedule: Schedule) -> tuple[NumberFormat, NumberFormat]:
    cube, pipeline = chip.cube_unit, case.schedule.pipeline
    a, w = _without_row_scales(case.a_format), _without_row_scales(case.w_dtype)
    takes = f"the cube of {chip.name} takes {', '.join(cube.macs_per_cycle)}"
    upcast = None if schedule.upcast == "auto" else schedule.upcast
    as_stored = cube.multiplies(a, w) and not (a.zero_point or w.zero_point)
    if pipeline in (None, "native") and upcast is None and as_stored:
        return a, w
    if pipeline == "native":
        reason = f"upcast is {upcast}" if as_stored else takes
        raise InputError(
            f"pipeline: native cannot multiply {case.a_dtype.name} by {case.w_dtype.name} as stored ({reason}); "
            "use serial or overlapped, or change a_dtype or w_dtype"
        )
    if upcast is None and (narrow := _exact_narrow_type(chip, a, w)):
        return narrow, narrow
    if schedule.upcast is None and case.a_dtype.scale is None and not cube.reads(a):
        raise InputError(
            f"a_dtype: {takes}, not {a.name}; choose one of those, or widen it with upcast: bf16"
        )
    wide = FORMATS.get(upcast or "", FORMATS["bf16"] if a.is_quantized or not cube.reads(a) else a)
    if not cube.reads(wide):
        raise InputError(f"upcast: {takes}, not {wide.name}; choose one of those")
    if wide.is_quantized and a.bits > wide.bits:
        raise InputError(
            f"upcast: {wide.name} would narrow A, which is {a.name}; "
            f"set a_dtype: {wide.name} (with quantize_a: true to include that step), or use upcast: bf16"
        )
    return wide, wide


def _exact_narrow_type(chip: Chip, a: NumberFormat, w: NumberFormat) -> NumberFormat | None:
    """An 8-bit type of the cube's that has every value of both, as W4A8 kernels use."""
    if a.scale or w.scale or a.bits > 8:
        return None
    for element in (a.element, *_NARROW_TYPES):
        holds_both = holds_exactly(element, a.element) and holds_exactly(element, w.element)
        if holds_both and chip.cube_unit.reads(FORMATS[element]):
            return FORMATS[element]
    return None


def _check_sparse(case: ProductCase, chip: Chip, weight: OperandTypes) -> None:
    known = chip.cube_unit.sparse_elements
    if weight.stored.element not in known:
        has = f"multiplies only sparse {', '.join(known)}" if known else "has no sparse mode"
        raise InputError(
            f"w_sparsity: the cube of {chip.name} {has}; remove it, or change w_dtype or the chip"
        )
    if weight.stored != weight.multiplied or case.schedule.pipeline not in (None, "native"):
        raise InputError(
            f"w_sparsity: sparse weights are multiplied as stored, and this case converts {case.w_dtype.name} "
            "first; use types that the cube takes, without upcast or another pipeline"
        )
    if case.w_layout != "nk" or case.schedule.transpose_weights not in (None, "never"):
        raise InputError(
            "w_sparsity: sparse weights are stored along k; use w_layout: nk, without a transpose"
        )
