"""Recognise a table by its header, and read it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from cubevec.errors import InputError
from cubevec.importers.tables import ascend_profile, cases, cutlass, scalesim
from cubevec.importers.tables.asides import aside_label, is_a_case, sizes_of
from cubevec.importers.tables.grid import Cells, check_size, column_key, lines_of, split_rows
from cubevec.importers.tables.shapes import read_shapes
from cubevec.importers.tables.sheet import Record, Sheet
from cubevec.importers.tables.table import Kind, Row, RowError, Table
from cubevec.reading.limits import MAX_TABLE_BYTES
from cubevec.reading.text import read_text
from cubevec.reading.thousands import AmbiguousNumberError

_DELIMITERS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm")
_MAX_HEADER_CHARS = 100_000
_LINES_LISTED = 8
_KEPT = "it is named like a comment or a total, but it states a case and was read as one"


class _Reader(NamedTuple):
    kind: Kind
    is_header: Callable[[list[str]], bool]
    read_row: Callable[[Record], Row]

    @property
    def is_topology(self) -> bool:
        return self.kind.startswith("scalesim")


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
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: cubevec cannot read this kind of workbook; save it as .xlsx or CSV")
    if path.suffix.lower() in _WORKBOOKS:
        table = _in_workbook(path)
    else:
        table = _in_text(path, read_text(path, MAX_TABLE_BYTES))
    if table is None:
        raise InputError(
            f"{path}: found no header that cubevec knows. Start the table with column names such as "
            "'chip,op,m,n,k', or give an msprof, torch_npu, CUTLASS or SCALE-Sim CSV, or one MxNxK on each line"
        )
    return table


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """Any other kind of table, from the first line whose column keys `is_header` accepts."""
    if path.suffix.lower() in _WORKBOOKS:
        from cubevec.importers.tables.workbook import read_sheets

        texts = list(read_sheets(path).values())
    else:
        texts = [read_text(path, MAX_TABLE_BYTES)]
    for text in texts:
        check_size(path, text.count("\n"))
        lines = lines_of(text)
        for line, written in enumerate(lines, start=1):
            for mark in _DELIMITERS:
                if is_header([column_key(cell) for cell in written[:_MAX_HEADER_CHARS].split(mark)]):
                    grid = Cells(path, mark)
                    rows = split_rows(chain([written], lines), line, mark, path)
                    grid.fill(rows, lambda _, cells: is_header([column_key(cell) for cell in cells]))
                    return Sheet(grid)
    return None


def _in_workbook(path: Path) -> Table | None:
    from cubevec.importers.tables.workbook import read_sheets

    sheets = read_sheets(path)
    for name, text in sheets.items():
        if table := _in_text(path, text):
            others = ", ".join(f"'{other}'" for other in sheets if other != name)
            note = f"only the sheet '{name}' was read, and not {others}; move a sheet to the front to read it"
            return replace(table, notes=(note, *table.notes)) if others else table
    return None


def _in_text(path: Path, text: str) -> Table | None:
    check_size(path, text.count("\n"))
    lines = lines_of(text)
    unread: list[int] = []
    for line, written in enumerate(lines, start=1):
        if found := _recognise(written):
            delimiter, reader = found
            grid = Cells(path, delimiter)
            rows = split_rows(chain([written], lines), line, delimiter, path)
            grid.fill(rows, partial(_is_later_header, reader, grid))
            return _read_rows(grid, reader, unread)
        if any(sum(map(_is_numeric, written.split(mark))) > 1 for mark in _DELIMITERS):
            unread.append(line)  # more like a row than like a title
    shapes = read_shapes(text)
    return Table(path, "shapes", ("shape",), shapes) if shapes else None


def _recognise(line: str) -> tuple[str, _Reader] | None:
    """The delimiter that splits the line into the most columns of a known header."""
    if len(line) > _MAX_HEADER_CHARS:
        return None
    splits = {mark: line.split(mark) for mark in _DELIMITERS if mark in line}
    for mark in sorted(splits, key=lambda mark: -len(splits[mark])):
        if reader := _reader_of(splits[mark]):
            return mark, reader
    return None


def _reader_of(cells: list[str]) -> _Reader | None:
    keys = [column_key(cell) for cell in cells]
    if cells[0].lstrip().startswith("#") and keys[0] not in ("", *cases.KEY_COLUMNS):
        return None  # a comment, not a header that was commented out
    return next((reader for reader in _READERS if reader.is_header(keys)), None)


def _is_numeric(cell: str) -> bool:
    return cell.lstrip()[:1].isdigit()


def _is_later_header(reader: _Reader, grid: Cells, line: int, cells: list[str]) -> bool:
    other = None if any(map(_is_numeric, cells)) else _reader_of(cells)
    if other and cells[0].lstrip().startswith("#"):
        return set(map(column_key, cells)) == set(map(column_key, grid.columns))
    if other not in (None, reader):
        raise InputError(
            f"{grid.path}, line {line}: another kind of table starts here; give each its own file"
        )
    return other is not None


def _read_rows(grid: Cells, reader: _Reader, unread: list[int]) -> Table:
    sheet = Sheet(grid)
    if not reader.is_header(sheet.keys):
        raise InputError(f"{grid.path}: quotes hide the header's delimiters; remove the quotes")
    rows = tuple(_cases(sheet, reader, unread))
    if not rows:
        raise InputError(f"{grid.path}: there are no rows below the header")
    listed = ", ".join(map(str, unread[:_LINES_LISTED]))
    if len(unread) > _LINES_LISTED:
        listed += f" and {len(unread) - _LINES_LISTED:,} more"
    notes = [f"skipped as a title, comment or total: line {listed}"] if unread else []
    if reader.kind == "cases" and not all(map(str.strip, sheet.columns[1:])):  # the first is often an index
        notes.append("a column has values but no name, so they were not used")
    return Table(grid.path, reader.kind, sheet.columns, rows, tuple(notes))


def _cases(sheet: Sheet, reader: _Reader, unread: list[int]) -> Iterator[Row]:
    """The lines of the rows that are no case are added to `unread`."""
    sums: Counter[str] = Counter()
    for record in sheet.records():
        label = aside_label(record.cells, reader.is_topology)
        try:
            row = _read_row(record, reader)
        except AmbiguousNumberError:
            if not label or label == record.text(record.first(*cases.NAME_COLUMNS)):
                raise
            row = record.row()
        if label and not is_a_case(row, label, sums):
            unread.append(record.line)
            continue
        sums.update(sizes_of(row))
        yield replace(row, notes=(*row.notes, _KEPT)) if label else row


def _read_row(record: Record, reader: _Reader) -> Row:
    too_wide = record.sheet.grid.too_wide.get(record.line)
    if too_wide and not reader.is_topology:
        return record.row(failure=too_wide)
    try:
        return reader.read_row(record)
    except RowError as error:
        return record.row(failure=str(error))
