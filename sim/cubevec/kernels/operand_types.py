"""Which types the cube multiplies: the stored ones where it can, otherwise wider ones."""

from cubevec.errors import InputError
from cubevec.spec.chip import Chip
from cubevec.spec.formats import FORMATS, NumberFormat
from cubevec.spec.ops.matmul import ProductCase
from cubevec.spec.schedule import Schedule


def cube_types(case: ProductCase, chip: Chip, schedule: Schedule) -> tuple[NumberFormat, NumberFormat]:
    """The cube's left and right types. What differs from the stored type is dequantised first."""
    cube, a, w = chip.cube_unit, case.a_dtype.for_activations(), case.w_dtype
    pipeline, takes = (
        case.schedule.pipeline,
        f"the cube of {chip.name} takes {', '.join(cube.macs_per_cycle)}",
    )
    if pipeline in (None, "native") and schedule.upcast is None and cube.multiplies(a, w):
        return a, w
    plain_a = a.scale is None and cube.reads(a)
    if a.scale is None and not plain_a and schedule.upcast is None:
        raise InputError(
            f"a_dtype: {takes}, not {a.name}; choose one of those, or widen it with upcast: bf16"
        )
    if pipeline == "native":
        raise InputError(
            f"pipeline: native cannot multiply {a.name} by {w.name} as stored ({takes}); "
            "use serial or overlapped, or change a_dtype or w_dtype"
        )
    # A scaled weight is no longer a whole number, nor within a narrow float's range.
    keeps_a = plain_a and (a.bits >= 16 or (w.scale is None and w.bits <= a.bits))
    wide = FORMATS.get(schedule.upcast or "", a if keeps_a else FORMATS["bf16"])
    if not cube.reads(wide):
        raise InputError(f"upcast: {takes}, not {wide.name}; choose one of those")
    return wide, wide
