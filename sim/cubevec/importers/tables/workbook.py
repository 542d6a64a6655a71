"""An .xlsx workbook's sheets as tab-separated text, with a line for each row."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from cubevec.errors import InputError, LimitError
from cubevec.importers.tables.grid import check_size
from cubevec.reading.limits import MAX_TABLE_BYTES
from cubevec.reading.text import read_bytes
from cubevec.reading.thousands import POINTED

_MERGED = re.compile(rb"mergeCell ref=\"([A-Z]+\d+:[A-Z]+\d+)\"")


def read_sheets(path: Path) -> dict[str, str]:
    """The text of each visible sheet that holds anything, by name."""
    file = io.BytesIO(read_bytes(path, MAX_TABLE_BYTES))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_TABLE_BYTES:
            raise LimitError(
                f"{path}: unpacks to more than the limit of {MAX_TABLE_BYTES // 2**20} MiB; save it as CSV"
            )
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions
            closing(openpyxl.load_workbook(file, read_only=True)) as written,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as computed,
        ):
            shown = [sheet for sheet in written.worksheets if sheet.sheet_state == "visible"]
            texts = {sheet.title: _text(sheet, computed[sheet.title], path) for sheet in shown}
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise
        raise InputError(
            f"{path}: not a readable workbook ({error!s:.80}); save it again without a password, or as CSV"
        ) from None
    return {name: text for name, text in texts.items() if text.strip()}


def _text(written: Any, computed: Any, path: Path) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    merged_down, cells_so_far = _merged_down(written), 0
    above: dict[int, tuple[int, str]] = {}  # by column: a merged cell's last line, and its text
    for line, values in enumerate(_values(written, computed), start=1):
        cells = dict(enumerate(map(_cell_text, values)))
        above = {column: held for column, held in above.items() if held[0] >= line}
        cells |= {column: cell for column, (_, cell) in above.items()}
        above |= {column: (last, cells.get(column, "")) for column, last in merged_down.get(line, ())}
        row = [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]
        cells_so_far += len(row)
        check_size(path, line, cells_so_far)
        writer.writerow(row if any(row) else ())
    return text.getvalue()


def _values(written: Any, computed: Any) -> Iterator[list[Any]]:
    """A formula gives its saved result. Without one it stays as written, so that it is not taken for empty."""
    written.reset_dimensions()  # some programs state them wrongly
    computed.reset_dimensions()
    results = enumerate(computed.iter_rows())
    for index, cells in enumerate(written.iter_rows()):
        if any(cell.data_type == "f" for cell in cells):
            saved = next(row for at, row in results if at == index)
            cells = [
                cell if result.value is None and result.data_type == "n" else result
                for cell, result in zip(cells, saved, strict=True)
            ]
        yield [cell.value for cell in cells]


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By their first line, the column and last line of merged cells. A streamed sheet does not list them."""
    merged: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as source:
        for cells in _MERGED.findall(source.read()):
            column, first, _, last = range_boundaries(cells.decode())
            merged.setdefault(first, []).append((column - 1, last))
    return merged


def _cell_text(value: Any) -> str:
    text = "" if value is None else " ".join(str(value).split())
    # One more digit shows that this point is a decimal mark.
    return f"{text}0" if isinstance(value, float) and POINTED.fullmatch(text) else text
