"""A convolution is a product whose operand repeats each pixel for every tap, without storing the repeats."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

from cubevec.arithmetic import ceil_div, round_up
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.case import Case
from cubevec.ops.catalog import register_op, write_part
from cubevec.ops.convolution.case import ConvolutionCase
from cubevec.ops.library import author_of
from cubevec.ops.matmul.alignment import WIDEST_ACCESS_BYTES, row_alignment_bytes
from cubevec.ops.matmul.case import MatmulCase
from cubevec.ops.pointwise.case import PointwiseCase
from cubevec.ops.window.op import WindowCase
from cubevec.program.builder import ProgramBuilder

_LEAST_TURNED_CHANNELS = 16  # a transpose works in square tiles
_MOST_DIRECT_TAPS = 16  # with fewer channels than that, so small a window is read as it lies


class _Side(NamedTuple):
    """The input, the result or the weights."""

    pixels: int
    channels: int


def write(builder: ProgramBuilder, case: ConvolutionCase, _: Schedule) -> Schedule:
    """The cube needs the channels last, so a tensor that has them first is transposed on its way in or out."""
    pixels = (case.batch * prod(size) for size in (case.size, case.out_size))
    wide, narrow = map(_Side, pixels, (case.channels, case.out_channels))
    made = case.gradient
    if case.transposed:  # it is the input's gradient of the plain one, and the other way round
        wide, narrow, made = narrow, wide, {None: "input", "input": None, "weight": "weight"}[made]
    read, written = {None: ([wide], [narrow]), "input": ([narrow], [wide]), "weight": ([wide, narrow], [])}[
        made
    ]
    library_kernel = author_of(case, builder.chip).kernel
    changes = library_kernel.layout_changes if library_kernel else "as_needed"
    if changes == "all":
        weights = _Side(case.taps * case.out_channels, case.channels // case.groups)
        (written if made == "weight" else read).append(weights)
    turns = changes == "all" or (changes == "as_needed" and needs_turning(case))
    for part in _turned(case, read) if turns else ():
        write_part(builder, part)
    if case.is_depthwise:
        used = write_part(builder, _depthwise(case, wide, narrow, made))
        builder.named["a"] = builder.named["in0"]
    elif changes == "as_needed" and _has_unaligned_planes(case):
        # A library leaves such a product to the chip's own matmul.
        plain = case.model_copy(update={"schedule": Schedule()}) if library_kernel else case
        used = write_part(builder, _product_by_image(plain, wide, narrow, made))
    else:
        used = write_part(builder, *_product(case, wide, narrow, made, in_l2=turns))
    for part in _turned(case, written, in_l2=True) if turns else ():
        write_part(builder, part)
    return used


def needs_turning(case: ConvolutionCase) -> bool:
    """Whether its kernel works on copies whose channels come last."""
    is_direct = case.channels < _LEAST_TURNED_CHANNELS and case.taps <= _MOST_DIRECT_TAPS
    return case.layout == "channels_first" and not (case.is_depthwise or is_direct or _is_plain(case))


def _is_plain(case: ConvolutionCase) -> bool:
    return case.taps == 1 and max(case.stride) == 1


def _has_unaligned_planes(case: ConvolutionCase) -> bool:
    """A plain product is not turned, so each channel's pixels are a row, which nothing pads."""
    pixels = prod(case.size)
    is_unaligned = pixels > 1 and row_alignment_bytes(pixels, case.a_dtype) < WIDEST_ACCESS_BYTES
    return case.layout == "channels_first" and _is_plain(case) and case.groups == 1 and is_unaligned


def _product_by_image(case: ConvolutionCase, wide: _Side, narrow: _Side, made: str | None) -> Case:
    pixels, inner, outer = prod(case.size), wide.channels, narrow.channels
    sizes: dict[str | None, dict[str, Any]] = {
        None: {"m": outer, "n": pixels, "k": inner, "w_layout": "kn"},
        "input": {"m": inner, "n": pixels, "k": outer, "a_layout": "km", "w_layout": "kn"},
        "weight": {"m": outer, "n": inner, "k": pixels},
    }
    return _matmul(case, batch=case.batch, **sizes[made])


def _depthwise(case: ConvolutionCase, wide: _Side, narrow: _Side, made: str | None) -> Case:
    sizes, taps = [prod(wide), prod(narrow)], case.taps
    if made == "input":
        sizes, taps = sizes[::-1], ceil_div(taps * narrow.pixels, wide.pixels)
    return WindowCase(
        op="window",
        input_size=sizes[0],
        output_size=sizes[1],
        taps=taps,
        purpose="depthwise_backward" if made else "depthwise",
        layout=case.layout,
        a_dtype=_stored(case),
        in_l2=case.in_l2 and ("in0",),
        schedule=case.schedule,
    )


def _product(
    case: ConvolutionCase, wide: _Side, narrow: _Side, made: str | None, in_l2: bool
) -> tuple[Case, dict[str, int]]:
    """The matmul, and how long a stored row of its unfolded operand is. Channels are padded to whole accesses."""
    multiple = WIDEST_ACCESS_BYTES * 8 // case.a_dtype.bits
    inner, outer = (round_up(side.channels // case.groups, multiple) for side in (wide, narrow))
    fresh = min(case.taps, ceil_div(wide.pixels, narrow.pixels))  # the taps that no earlier window has read
    sizes: dict[str, Any]
    if made is None:
        sizes, folds = {"m": narrow.pixels, "n": outer, "k": inner * case.taps}, {"a": inner * fresh}
    elif made == "input":
        sizes, folds = (
            {"m": narrow.pixels, "n": inner * fresh, "k": outer * ceil_div(case.taps, fresh)},
            {"a": outer},
        )
    else:
        sizes = {"m": outer, "n": inner * case.taps, "k": narrow.pixels, "a_layout": "km", "w_layout": "kn"}
        folds = {"w": inner * fresh}
    return _matmul(case, batch=case.groups, in_l2=("a",) if in_l2 or case.in_l2 else None, **sizes), folds


def _matmul(case: ConvolutionCase, **keys: Any) -> Case:
    types: dict[str, Any] = {"a_dtype": case.a_dtype, "w_dtype": case.a_dtype, "out_dtype": _stored(case)}
    return MatmulCase(op="matmul", schedule=case.schedule, **types, **keys)


def _turned(case: ConvolutionCase, sides: list[_Side], in_l2: bool = False) -> Iterator[Case]:
    dtype = _stored(case)
    for pixels, channels in sides:
        yield PointwiseCase.model_validate(
            {
                "op": "pointwise",
                "shape": (pixels, max(channels, _LEAST_TURNED_CHANNELS)),
                "inputs": [{"dtype": dtype, "strides": (1, pixels)}],
                "outputs": [{"dtype": dtype}],
                "purpose": "layout",
                "in_l2": ("in0",) if in_l2 or case.in_l2 else None,
                "schedule": {"style": case.schedule.style},
            }
        )


def _stored(case: ConvolutionCase) -> Any:
    return FORMATS["fp32"] if case.a_dtype.name == "tf32" else case.a_dtype


register_op("convolution", ConvolutionCase, write, None)
