"""Our own tables: a column for each case or schedule key, and any others."""

import re

from cubevec.errors import InputError
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row, Settings

_SIZES = {"m", "n", "k", "batch", "heads", "kv_heads", "q_len", "kv_len", "head_dim", "ranks", "bytes"}
_LISTS = {"group_counts", "group_list"}
_WHOLE_PREFIXES = ("tile_", "l0_", "dequant_", "hbm_read_bytes")
_US_PER_UNIT = {"time_us": 1, "time_ms": 1e3, "time_ns": 1e-3}
KEY_COLUMNS = _SIZES | _LISTS | {"chip", "op", "model", "a_dtype", "w_dtype", "tile_m", "tile_n", "time_us"}


def is_header(keys: list[str]) -> bool:
    return len(KEY_COLUMNS.intersection(keys)) >= 2


def _setting(record: Record, key: str) -> str | int | float:
    if key in _LISTS:
        return " ".join(re.findall(r"[^\s,;\[\]()]+", record.text(key)))
    try:
        return record.value(key, whole=key in _SIZES or key.startswith(_WHOLE_PREFIXES))
    except InputError:
        if key in KEY_COLUMNS or key.startswith("chip."):
            raise
        return record.text(key)  # a user's own column need not hold a number


def read_row(record: Record) -> Row:
    settings: Settings = {
        key: _setting(record, key) for key in record.sheet.indices if key and record.text(key)
    }
    time_column = record.first(*_US_PER_UNIT)
    return record.row(
        settings=settings,
        name=record.text(record.first("name", "layer", "label")),
        time_us=record.measure(time_column, _US_PER_UNIT[time_column]) or None,
        hbm_read_bytes=record.measure("hbm_read_bytes", whole=True),
        pipe_ratios=record.pipe_ratios(),
    )
