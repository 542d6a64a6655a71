"""Sorting each row, or finding its largest entries, with their positions."""

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op
from cubevec.reading.schema import Size
from cubevec.tile.language import TileKernel
from cubevec.tile.streaming import stream_through

_LONGEST_IN_A_CORE = 4096
_DIGIT_BITS = 8
_COUNTING = ("add", "add", "max", "add")  # take a digit, count it, compare, and find its place


class SortCase(TokenwiseCase):
    """`m` rows of `n` keys."""

    top_k: Size | None = None
    """Only so many of each row are wanted."""

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return super().title() + (f", top {self.top_k}" if self.top_k else "")


@row_wise_op("sort", SortCase)
def sort(t: TileKernel, case: SortCase) -> None:
    """By radix. A short row stays in its core, and a long one passes through memory for each digit."""
    digits, shape = ceil_div(case.a_dtype.bits, _DIGIT_BITS), (case.m, case.n)
    passes = 1 if case.n <= _LONGEST_IN_A_CORE else digits
    kept = min(case.n, case.top_k or case.n)
    keys = [t.tensor("a", *shape, case.a_dtype)]
    for done in range(1, passes + 1):
        names = ("out", "positions") if done == passes else (f"keys {done}", f"positions {done}")
        made = [
            t.tensor(name, case.m, kept, dtype, temporary=done < passes)
            for name, dtype in zip(names, (case.a_dtype, FORMATS["int32"]), strict=True)
        ]
        stream_through(t, shape, keys, made, _COUNTING * (digits // passes))
        keys = keys if case.top_k else made
