"""`convolution`, over any number of spatial axes, and its two gradients."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case, case_for, check_plain_type
from cubevec.ops.window.op import Layout
from cubevec.reading.schema import Count, Size, Word, as_shape

_Sizes = Annotated[tuple[Size, ...], Field(min_length=1, max_length=3), BeforeValidator(as_shape)]
_Counts = Annotated[tuple[Count, ...], Field(min_length=1, max_length=3), BeforeValidator(as_shape)]


def along_axes(sizes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    """With an entry for each of so many spatial axes."""
    return sizes * rank if len(sizes) == 1 else sizes


@case_for("convolution")
class ConvolutionCase(Case):
    """One number for `kernel`, `stride`, `padding` or `dilation` holds along every axis."""

    batch: Size = 1
    channels: Size
    """Of the input."""
    out_channels: Size
    """Of the result."""
    size: _Sizes
    """Of the input, such as `224x224` or `[224, 224]`."""
    kernel: _Sizes
    """The window's size."""
    stride: _Sizes = (1,)
    """How far the window moves for each result."""
    padding: _Counts = (0,)
    """The zeros on each side of the input."""
    dilation: _Sizes = (1,)
    """The distance between the window's taps."""
    groups: Size = 1
    """Sets of channels that do not mix. With one for each channel, it is depthwise."""
    transposed: bool = False
    """It spreads each input over a window, as in upsampling."""
    gradient: Annotated[Literal["input", "weight"] | None, Word] = None
    """Time this gradient in place of the forward pass."""
    layout: Layout = "channels_last"
    a_dtype: Dtype = FORMATS["bf16"]

    @property
    def out_size(self) -> tuple[int, ...]:
        """Of the result."""
        stated = (self.size, self.kernel, self.stride, self.padding, self.dilation)
        keys = (along_axes(each, len(self.size)) for each in stated)
        sizes = []
        for size, kernel, stride, padding, dilation in zip(*keys, strict=True):
            growth = dilation * (kernel - 1) - 2 * padding
            sizes.append(
                (size - 1) * stride + growth + 1 if self.transposed else (size - growth - 1) // stride + 1
            )
        return tuple(sizes)

    @property
    def taps(self) -> int:
        """The size of its window."""
        return prod(along_axes(self.kernel, len(self.size)))

    @property
    def widest_side(self) -> int:
        """Of its window."""
        return max(self.kernel)

    @property
    def is_depthwise(self) -> bool:
        """Whether each result needs only one channel."""
        return self.groups == self.channels > 1

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        size, kernel = (
            "x".join(map(str, each)) for each in (self.size, along_axes(self.kernel, len(self.size)))
        )
        extras = {
            f"stride {max(self.stride)}": max(self.stride) > 1,
            f"{self.groups} groups": self.groups > 1,
            "transposed": self.transposed,
            f"{self.gradient} gradient": self.gradient,
        }
        said = "".join(f", {words}" for words, holds in extras.items() if holds)
        channels = f"{self.channels} -> {self.out_channels} channels"
        return f"{kernel} {self.op} of {self.batch}x{size}, {channels}{said}, {self.a_dtype.name}"

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        for key in ("kernel", "stride", "padding", "dilation"):
            if len(getattr(self, key)) not in (1, len(self.size)):
                raise ValueError(
                    f"{key} must be one number, or one for each of the {len(self.size)} axes of size"
                )
        if self.channels % self.groups or self.out_channels % self.groups:
            raise ValueError(f"groups ({self.groups}) must divide channels and out_channels")
        if min(self.out_size) < 1:
            raise ValueError("the kernel is larger than the padded input")
        check_plain_type("a_dtype", self.a_dtype)
        return self
