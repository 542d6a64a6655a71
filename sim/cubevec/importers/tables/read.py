"""Recognise a table by its header, and read it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cubevec.errors import InputError
from cubevec.importers.tables import ascend_profile, cases, cutlass, scalesim
from cubevec.importers.tables.shapes import read_shapes
from cubevec.importers.tables.sheet import Record, Sheet, clean, column_key, split_rows
from cubevec.importers.tables.table import Kind, Row, RowError, Table
from cubevec.reading.limits import MAX_TABLE_BYTES
from cubevec.reading.text import read_text

_DELIMITERS = ",;\t|"
_SUMMARIES = ("total", "totals", "grand total", "合计", "总计")
_MAX_HEADER_CHARS = 100_000


class _Reader(NamedTuple):
    kind: Kind
    is_header: Callable[[list[str]], bool]
    read_row: Callable[[Record], Row]


# Our own tables come last, since the others may have columns named m, n and k too.
_READERS = (
    _Reader("msprof", ascend_profile.is_op_summary, ascend_profile.read_row),
    _Reader("torch_npu", ascend_profile.is_kernel_details, ascend_profile.read_row),
    _Reader("cutlass", cutlass.is_header, cutlass.read_row),
    _Reader("scalesim_conv", scalesim.is_conv_header, scalesim.read_conv_row),
    _Reader("scalesim_gemm", scalesim.is_gemm_header, scalesim.read_gemm_row),
    _Reader("cases", cases.is_header, cases.read_row),
)


def read_table(path: str | os.PathLike[str]) -> Table:
    """The table in the file. A bad row gets a `failure`; a bad file raises InputError."""
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this is a workbook; save the sheet as CSV")
    text = read_text(path, MAX_TABLE_BYTES)
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if found := _recognise(line):
            # Blank lines stand in for the title, so that rows keep their numbers and its quotes do no harm.
            return _read_rows(path, "\n" * index + "\n".join(lines[index:]), *found)
    if rows := read_shapes(text):
        return Table(path, "shapes", ("shape",), rows)
    raise InputError(
        f"{path}: found no header that cubevec knows. Start the table with column names such as "
        "'chip,op,m,n,k', or give an msprof, torch_npu, CUTLASS or SCALE-Sim CSV, or one MxNxK on each line"
    )


def _recognise(line: str) -> tuple[str, _Reader] | None:
    """The delimiter that splits the line into the most columns of a known header."""
    if len(line) > _MAX_HEADER_CHARS:
        return None
    splits = {mark: line.split(mark) for mark in _DELIMITERS if mark in line}
    for mark in sorted(splits, key=lambda mark: -len(splits[mark])):
        keys = [column_key(cell) for cell in splits[mark]]
        if line.lstrip().startswith("#") and not {"", *cases.KEY_COLUMNS}.issuperset(keys[:1]):
            continue  # a comment, not a header that was commented out
        if reader := next((reader for reader in _READERS if reader.is_header(keys)), None):
            return mark, reader
    return None


def _is_aside(cells: list[str], header: list[str], kind: Kind) -> bool:
    """A repeated header, a row of totals, a comment, or a heading between a topology's layers."""
    filled = [cell for cell in map(clean, cells) if cell]
    if not filled or filled == header or filled[0].lower().rstrip(":") in _SUMMARIES:
        return True
    is_comment = filled[0].startswith("#") and (len(filled) == 1 or len(cells) < len(header))
    return is_comment or (len(filled) == 1 and kind.startswith("scalesim"))


def _read_rows(path: Path, text: str, delimiter: str, reader: _Reader) -> Table:
    (line, header), *body = split_rows(text, delimiter, path)
    if not reader.is_header([column_key(cell) for cell in header]):
        raise InputError(f"{path}, line {line}: quotes hide the header's delimiters; remove the quotes")
    names = [name for name in map(clean, header) if name]
    body = [(line, cells) for line, cells in body if not _is_aside(cells, names, reader.kind)]
    if not body:
        raise InputError(f"{path}: there are no rows below the header")
    sheet = Sheet(path, delimiter, header, body)
    return Table(path, reader.kind, sheet.columns, tuple(_read_row(sheet, reader, *row) for row in body))


def _read_row(sheet: Sheet, reader: _Reader, line: int, cells: list[str]) -> Row:
    record = Record(sheet, line, sheet.kept_cells(cells))
    surplus = "".join(cells[sheet.header_width :]).strip()
    try:
        if any(cell.count("\n") and cell.count(sheet.delimiter) >= sheet.header_width for cell in cells):
            raise InputError(
                f"{sheet.path}, line {line}: a quote is left open and swallows later rows; close it"
            )
        if surplus and not surplus.startswith("#") and not reader.kind.startswith("scalesim"):
            raise RowError(
                f"{len(cells)} cells under {sheet.header_width} columns; "
                f"put a value that holds {sheet.delimiter!r} in quotes"
            )
        return reader.read_row(record)
    except RowError as error:
        return record.row(failure=str(error))
