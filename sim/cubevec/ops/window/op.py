"""Pooling, resampling and depthwise convolution: each result comes from a few neighbours in its own channel."""

from typing import Annotated, Literal

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case
from cubevec.ops.pointwise.case import Extent
from cubevec.ops.row_wise import row_wise_op
from cubevec.reading.schema import Size, Word
from cubevec.tile.language import TileKernel
from cubevec.tile.streaming import stream_through

Layout = Annotated[Literal["channels_last", "channels_first"], Word]


class WindowCase(Case):
    """Neighbours are taken to be read once, since a piece holds most of those that its results need."""

    input_size: Extent
    """The elements of the whole input."""
    output_size: Extent
    """And of the whole result."""
    taps: Size
    """How many inputs each result is made of."""
    purpose: Annotated[
        Literal[
            "pool",
            "pool_backward",
            "nearest",
            "resample",
            "resample_backward",
            "depthwise",
            "depthwise_backward",
            "unknown",
        ],
        Word,
    ] = "pool"
    """It tells a library which of its kernels to use."""
    layout: Layout = "channels_last"
    a_dtype: Dtype = FORMATS["bf16"]

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{self.purpose} {self.input_size} -> {self.output_size} with {self.taps} taps, {self.a_dtype.name}"


@row_wise_op("window", WindowCase)
def window(t: TileKernel, case: WindowCase) -> None:
    """Its tensors are `in0` and `out0`."""
    points = max(case.input_size, case.output_size)
    source, out = (
        t.tensor(name, 1, size, case.a_dtype)
        for name, size in (("in0", case.input_size), ("out0", case.output_size))
    )
    each_point = ceil_div(case.taps * case.output_size, points)
    stream_through(t, (1, points), [source], [out], ["max" if case.purpose == "pool" else "fma"] * each_point)
