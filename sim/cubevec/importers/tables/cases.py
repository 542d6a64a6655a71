"""Our own tables: a column for each case or schedule key, and any others."""

from cubevec.importers.tables.numbers import SIZE_KEYS, holds_counts
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row, Settings
from cubevec.reading.thousands import AmbiguousNumberError, split_list

NAME_COLUMNS = ("name", "layer", "label")
_LISTS = {"group_counts", "group_list"}
_US_PER_UNIT = {"time_us": 1, "time_ms": 1e3, "time_ns": 1e-3}
KEY_COLUMNS = (
    SIZE_KEYS
    | _LISTS
    | {"chip", "op", "model", "a_dtype", "w_dtype", "tile_m", "tile_n", "time_us"}
    | {"function", "keys"}
)


def is_header(keys: list[str]) -> bool:
    return len(KEY_COLUMNS.intersection(keys)) >= 2


def _setting(record: Record, key: str) -> str | int | float:
    if key in _LISTS:
        try:
            return " ".join(split_list(record.text(key)))
        except AmbiguousNumberError as error:
            raise record.located(error, key) from None
    try:
        return record.value(key, whole=holds_counts(key))
    except AmbiguousNumberError:
        if key in KEY_COLUMNS or holds_counts(key) or key.startswith("chip."):
            raise
        return record.text(key)  # a user's own column need not hold a number


def read_row(record: Record) -> Row:
    settings: Settings = {
        key: _setting(record, key) for key in record.sheet.indices if key and record.text(key)
    }
    time_column = record.first(*_US_PER_UNIT)
    return record.row(
        settings=settings,
        name=record.text(record.first(*NAME_COLUMNS)),
        time_us=record.measure(time_column, _US_PER_UNIT[time_column]) or None,
        hbm_read_bytes=record.measure("hbm_read_bytes", whole=True),
        pipe_ratios=record.pipe_ratios(),
    )
