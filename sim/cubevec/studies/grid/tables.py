"""The tables of a report, as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from cubevec.importers.study_file import TableSpec
from cubevec.studies.grid.rows import GridRow
from cubevec.studies.grid.wording import Wording
from cubevec.studies.groups import grouped


@dataclass(frozen=True)
class StudyTable:
    """Headings and formatted cells."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    word_columns: list[int]


def text_table(
    spec: TableSpec, rows: Sequence[GridRow], default: Sequence[str], wording: Wording
) -> StudyTable:
    """The axes that differ among the points picked, then the columns, once for each value of `across`."""
    picked = [row for row in rows if row.meets(spec.where)]
    axes = picked[0].rows.grid.columns if picked else []
    columns = [column for column in spec.columns or default if column not in axes]
    down = [
        axis
        for axis in axes
        if axis not in spec.across and (axis in spec.columns or len({row[axis] for row in picked}) > 1)
    ]
    spread = grouped(picked, lambda row: tuple((axis, row[axis]) for axis in spec.across))
    slots = [
        (column, place)
        for column in columns
        for place, group in spread.items()
        if any(row.ran and row[column] is not None for row in group)
    ]
    headers = [wording.label(axis) for axis in down]
    for column, place in slots:
        label = wording.label(column) if len(columns) > 1 or not place else ""
        headers.append(", ".join(filter(None, [label, wording.point(place)])))
    lines, words = [], {index for index, axis in enumerate(down) if isinstance(picked[0][axis], str)}
    for labels, group in grouped(picked, lambda row: tuple(row[axis] for axis in down)).items():
        by_place = {tuple((axis, row[axis]) for axis in spec.across): row for row in group if row.ran}
        values = [by_place[place][column] if place in by_place else None for column, place in slots]
        words |= {len(down) + index for index, value in enumerate(values) if isinstance(value, str)}
        cells = [wording.cell(column, value) for (column, _), value in zip(slots, values, strict=True)]
        if cells and not by_place:
            cells[0] = "failed"
        lines.append([*map(wording.cell, down, labels), *cells])
    title = spec.title or (wording.label(columns[0]) if spec.across and len(columns) == 1 else "")
    return StudyTable(title, headers, lines, sorted(words))
