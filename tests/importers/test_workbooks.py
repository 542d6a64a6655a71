import zipfile

import openpyxl
import pytest

from cubevec.errors import InputError, LimitError
from cubevec.importers.tables import read_table

HEADER = ["chip", "m", "n", "k", "time\n(µs)"]


def saved(folder, workbook):
    workbook.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def workbook_of(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def test_numbers_text_and_merged_cells(tmp_path):
    workbook = workbook_of(["Runs"], [], HEADER, ["b200", 16, "4,096", 512.0, 1.234], [None, 32, 64, 64, 7])
    workbook.active.merge_cells("A4:A5")
    workbook.active.append([None, 1, 1, 1, 1])
    rows = read_table(saved(tmp_path, workbook)).rows
    assert rows[0].settings == {"chip": "b200", "m": 16, "n": 4096, "k": 512, "time_us": 1.234}
    assert [(row.line, row.settings.get("chip")) for row in rows] == [(4, "b200"), (5, "b200"), (6, None)]


def test_a_number_is_not_read_by_the_mark_of_text_beside_it(tmp_path):
    workbook = workbook_of(["m", "time_us"], [1, 1.234], *([1, f"{time},5"] for time in range(9)))
    assert [row.time_us for row in read_table(saved(tmp_path, workbook)).rows[:2]] == [1.234, 0.5]


def test_the_first_sheet_with_a_table_is_read_and_the_others_are_named(tmp_path):
    workbook = workbook_of(["About these runs"])
    for name, m in (("old", 1), ("new", 2)):
        sheet = workbook.create_sheet(name)
        sheet.append(HEADER)
        sheet.append(["b200", m, 8, 8])
    table = read_table(saved(tmp_path, workbook))
    assert [row.settings["m"] for row in table.rows] == [1]
    assert "only the sheet 'old' was read, and not 'Sheet', 'new'" in table.notes[0]


def test_a_formula_gives_its_saved_result_and_is_never_taken_for_empty(tmp_path):
    path = saved(tmp_path, workbook_of(["m", "n", "tile_m"], [1, 2, 3], [8, "=A3*2", "=A3"]))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "u.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"A3*2</f>", b"A3*2</f><v>16</v>"))
    assert read_table(tmp_path / "u.xlsx").rows[1].settings == {"m": 8, "n": 16, "tile_m": "=A3"}


def test_a_damaged_or_oversized_workbook_is_refused(tmp_path, monkeypatch):
    path = saved(tmp_path, workbook_of(HEADER, *[["b200", 1, 1, 1]] * 500))
    monkeypatch.setattr("cubevec.importers.tables.workbook.MAX_TABLE_BYTES", path.stat().st_size)
    with pytest.raises(LimitError, match="unpacks to more than"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="not a readable workbook"):
        read_table(path)
