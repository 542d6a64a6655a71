"""SCALE-Sim's topologies. Their headers are often wrong, so columns go by position."""

import re
from itertools import dropwhile

from cubevec.importers.tables.cases import KEY_COLUMNS
from cubevec.importers.tables.matmuls import matmul
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row, RowError


def is_gemm_header(keys: list[str]) -> bool:
    named = [key for key in keys if key]
    is_layer_first = re.fullmatch(r"l|layer(_name)?", "".join(named[:1])) is not None
    return is_layer_first and named[1:4] == ["m", "n", "k"] and set(named[4:]) <= {"sparsity"}


def is_conv_header(keys: list[str]) -> bool:
    first = list(dropwhile(lambda key: not key, keys))[:8]
    return len(first) == 8 and first[1].startswith("ifmap") and {"", *KEY_COLUMNS}.isdisjoint(first)


def _notes(record: Record, column: int) -> tuple[str, ...]:
    ratio = re.fullmatch(r"(\d+):(\d+)", record.text(column))
    return (f"its {ratio[0]} sparsity is simulated as dense",) if ratio and ratio[1] != ratio[2] else ()


def read_gemm_row(record: Record) -> Row:
    settings = matmul(record.size("m"), record.size("n"), record.size("k"))
    return record.row(settings=settings, name=record.text(0), notes=_notes(record, 4))


def read_conv_row(record: Record) -> Row:
    """The im2col matmul, with SCALE-Sim's own output size: no padding, and rounded up."""
    height, width, filter_height, filter_width, channels, filters, stride = map(record.size, range(1, 8))
    if filter_height > height or filter_width > width:
        raise RowError(f"the {filter_height}x{filter_width} filter is larger than its {height}x{width} input")
    pixels = (1 - (filter_height - height) // stride) * (1 - (filter_width - width) // stride)
    name, taps = record.text(0), filter_height * filter_width
    if "DP" in name:  # depthwise: one layer for each channel
        settings = matmul(pixels * channels, filters, taps, groups=channels)
    else:
        settings = matmul(pixels, filters, taps * channels)
    return record.row(settings=settings, name=name, notes=_notes(record, 8))
