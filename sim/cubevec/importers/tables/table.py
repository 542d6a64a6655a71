"""What every kind of table is read into."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["cases", "msprof", "torch_npu", "cutlass", "shapes", "scalesim_gemm", "scalesim_conv"]
Settings = dict[str, str | int | float]
PROFILE_KINDS = ("msprof", "torch_npu")
PIPES = ("mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")


def packed(cells: Iterable[str]) -> str:
    """Cells as one string, since a long profile has ten million of them."""
    return "\0".join(cells)


def unpacked(cells: str) -> tuple[str, ...]:
    """The inverse of `packed`."""
    return tuple(cells.split("\0"))


@dataclass(frozen=True, slots=True)
class Row:
    """One row, and the case that it stands for."""

    line: int
    packed_cells: str
    """As written, one for each of the table's columns."""
    settings: Settings = field(default_factory=dict)
    """Case and schedule keys, not yet validated, which equal rows may share. Our own tables add extra columns."""
    name: str = ""
    time_us: float | None = None
    hbm_read_bytes: float | None = None
    pipe_ratios: dict[str, float] = field(default_factory=dict)
    """The measured busy share of each of `PIPES` that the row states."""
    failure: str | None = None
    """Why the row cannot be a case."""
    other_op: str | None = None
    """The type of a profiled op that cubevec does not simulate. Such a row also has a failure."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out in making the case."""

    @property
    def cells(self) -> tuple[str, ...]:
        """As written."""
        return unpacked(self.packed_cells)


@dataclass(frozen=True)
class Table:
    """A file's rows, in order, without titles, comments and blank rows."""

    path: Path
    kind: Kind
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    """What the file holds that was not read."""

    @property
    def other_ops(self) -> dict[str, int]:
        """How many rows each op that is not simulated has, the most frequent first."""
        return dict(Counter(row.other_op for row in self.rows if row.other_op).most_common())


class RowError(Exception):
    """One row cannot be a case. The rest of the table is still read."""
