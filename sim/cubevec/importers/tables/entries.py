"""Rows as cases: a row's own settings, under the command's chip and overrides."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, errors_from, suggestion
from cubevec.hardware.chip_file import ChipSource, load_chip
from cubevec.hardware.schedule import Schedule
from cubevec.importers.case_file import FUNCTION_KEY, anchored, flatten, parse_assignments
from cubevec.importers.models.settings import is_model_key
from cubevec.importers.python.function import Function, declared_keys, python_file
from cubevec.importers.tables.grid import column_key
from cubevec.importers.tables.read import read_table
from cubevec.importers.tables.table import PIPES, Row, Table
from cubevec.importers.workload import names_a_model
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.case import CASE_TYPES
from cubevec.ops.settings import Settings, known_keys
from cubevec.reading.bundled import WORKLOADS_DIR, find_file, squeezed
from cubevec.reading.schema import canonical
from cubevec.reading.thousands import check_commas

TableSource = str | os.PathLike[str]
"""A file, or the name of a bundled table."""

MEASUREMENTS_DIR = WORKLOADS_DIR / "measurements"
_LOG = logging.getLogger("cubevec")
_YES = ("yes", "true", "1")
_NOT_CASES = ("micro", "power")
_LABELS = {"name", "description", "layer", "label"}
_MEASURES = {"time_us", "time_ms", "time_ns", "spread", "hbm_read_bytes", *(f"{p}_ratio" for p in PIPES)}
_ASIDE = _LABELS | _MEASURES
_SHAPE_KEYS = ("model", "m", "n", "k", "tokens", "batch", "heads", "q_len", "kv_len", "ranks", "bytes")


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """One row, and the settings that simulate it."""

    table: Table
    row: Row
    settings: Settings
    """Equal rows share them."""
    chip_name: str
    identity: str = ""
    """Equal for entries that one simulation serves."""

    @property
    def problem(self) -> str:
        """Equal for entries that differ only in their schedule."""
        return repr(sorted(item for item in self.settings.items() if item[0] not in Schedule.model_fields))

    @property
    def shape(self) -> str:
        """Its sizes, such as `m=16 n=5120 k=25600`."""
        sizes = (f"{key}={self.settings[key]}" for key in self._shape_keys if key in self.settings)
        function = self.settings.get(FUNCTION_KEY)
        return " ".join([function.name, *sizes] if function else sizes)

    @property
    def _shape_keys(self) -> Sequence[str]:
        """A function's sizes are its keys without defaults."""
        if function := self.settings.get(FUNCTION_KEY):
            return [key for key, default in declared_keys(function).items() if default is None]
        return _SHAPE_KEYS

    def summary(self) -> str:
        """Its sizes, then its other short settings."""
        told = {"chip", "group_counts", "group_list", FUNCTION_KEY, *self._shape_keys}
        rest = (f"{key}={value}" for key, value in self.settings.items() if key not in told)
        usual = ("op=matmul", "_dtype=bf16", "split_k=1", "w_layout=nk")
        return " ".join([self.shape, *(text for text in rest if not text.endswith(usual))])


def bundled_tables() -> dict[str, Path]:
    """The tables of measured cases that ship with cubevec."""
    return {path.stem: path for path in sorted(MEASUREMENTS_DIR.glob("*.csv")) if path.stem not in _NOT_CASES}


def load_entries(
    sources: Iterable[TableSource],
    chip: ChipSource | None = None,
    overrides: Mapping[str, Any] | None = None,
    where: Mapping[str, Any] | None = None,
    python: TableSource | None = None,
) -> list[Entry]:
    """Every row whose columns have the values in `where` (each one value, or a list of them).

    `chip` is the chip of the rows that name none. Where all of a table's rows name one, it replaces theirs.
    `python` is the file that holds each row's `function`.
    """
    changes, file = flatten(overrides or {}), None if python is None else python_file(python)
    _check_keys({} if file else changes)
    names = (source if isinstance(source, str) else Path(source) for source in sources)
    tables = [read_table(find_file(name, bundled_tables(), "table")) for name in names]
    for table in tables:
        for note in table.notes:
            _LOG.warning("%s: %s", table.path, note)
    entries = [entry for table in tables for entry in _entries(table, chip, changes, file)]
    for key, wanted in (where or {}).items():
        entries = _matching(entries, column_key(key), wanted)
    return entries


def unused_columns(entries: Iterable[Entry]) -> list[str]:
    """The columns of users' own tables that are neither a setting nor a measurement in any row."""
    stated: dict[str, Any] = {}
    used = _ASIDE | {"op", "includes_act_quant", "has_offset", "function", "keys", "peak_bytes"}
    for entry in entries:
        stated |= entry.row.settings
        used.update(entry.settings)
    return [key for key in stated if key not in used]


def _check_keys(changes: Settings) -> None:
    if not changes:
        return
    known = sorted({key for op in CASE_TYPES.names() for key in known_keys(op)})
    for key in changes:
        if key not in known and not is_model_key(key):
            raise InputError(f"--set: unknown key '{key}': {suggestion(key, known)}")


def _entries(
    table: Table, chip: ChipSource | None, changes: Settings, python: Path | None
) -> Iterable[Entry]:
    has_functions = any("function" in row.settings for row in table.rows)
    if has_functions and python is None:
        raise InputError(f"{table.path}: its rows name functions; pass their file, as in --python FILE.py")
    if python and not has_functions:
        raise InputError(
            f"{table.path}: --python needs a `function` column, with its `keys` as in: m=16 n=4096"
        )
    named = ["chip" in row.settings for row in table.rows if not row.failure]
    if chip is not None and all(named):
        changes = {"chip": chip} | changes
    chip = changes.get("chip", chip)
    if chip is None and named and not any(named):
        raise InputError(f"{table.path}: names no chip; pass --chip (`cubevec chips` lists the bundled ones)")
    chip_changes = {key.removeprefix("chip."): value for key, value in changes.items() if key[:5] == "chip."}
    names: dict[Any, str] = {None: "" if chip is None else load_chip(chip, chip_changes).name}

    @lru_cache(maxsize=2**14)
    def case_of(stated: tuple[tuple[str, Any], ...]) -> tuple[Settings, str]:
        in_row = dict(stated)
        if python and "function" in in_row:
            settings = {"chip": chip} | _function_settings(in_row, table.path, python) | changes
        else:
            settings = {"chip": chip} | _own_settings(in_row, table.path, changes)
        return settings, repr(sorted(settings.items()))

    for row in table.rows:
        if row.failure:
            yield Entry(table, row, {}, names[None])
            continue
        own_chip = None if "chip" in changes else row.settings.get("chip")
        try:
            settings, identity = case_of(
                tuple(item for item in row.settings.items() if item[0] not in _ASIDE)
            )
            if own_chip not in names:
                names[own_chip] = load_chip(settings["chip"]).name
        except InputError as error:
            yield Entry(table, replace(row, failure=str(error)), {}, str(own_chip or names[None]))
        else:
            yield Entry(table, row, settings, names[own_chip], identity)


def _function_settings(in_row: Settings, path: Path, python: Path) -> Settings:
    """A key may also have a column of its own."""
    function = Function(python, str(in_row["function"]).strip())
    own = {
        key: value
        for key, value in in_row.items()
        if key in declared_keys(function) or key.partition(".")[0] == "chip"
    }
    keys = parse_assignments(re.sub(r"\s*=\s*", "=", str(in_row.get("keys", ""))).split(), "keys")
    return anchored(own, path) | keys | {FUNCTION_KEY: function}


def _own_settings(in_row: Settings, path: Path, changes: Settings) -> Settings:
    """The settings that the row's op takes. A table may have other columns, and rows of several ops."""
    stated = anchored(in_row, path) | changes
    if canonical(stated.get("includes_act_quant")) in _YES:
        stated.setdefault("quantize_a", True)
    if canonical(stated.get("has_offset")) in _YES and "w_dtype" not in changes:
        stated["w_dtype"] = _with_zero_point(stated.get("w_dtype", "bf16"))
    if "op" not in stated and {"group_counts", "group_list"} & stated.keys():
        stated["op"] = "grouped_matmul"
    if names_a_model(stated) and "n" not in stated:  # beside a matmul's sizes, a model's name is a label
        return {key: value for key, value in stated.items() if is_model_key(key) and key not in _LABELS}
    known = set(known_keys(canonical(stated.get("op", "matmul")))) - _LABELS
    return {key: value for key, value in stated.items() if key in known or key.startswith("chip.")}


def _with_zero_point(w_dtype: Any) -> Any:
    name = canonical(w_dtype)
    if name in FORMATS and FORMATS[name].zero_point:
        return w_dtype
    if (with_one := f"{name.removesuffix('_channel')}_channel_zp") not in FORMATS:
        raise InputError(f"has_offset: {w_dtype} has no form with a zero point; int8 and int4 have")
    return with_one


def _matching(entries: list[Entry], key: str, wanted: Any) -> list[Entry]:
    def value_of(entry: Entry) -> str:
        stated = str(entry.row.settings.get(key, ""))
        if key == "chip" and squeezed(stated) not in spelled:
            return entry.chip_name  # what an alias or a file stands for
        return stated

    values = wanted
    if not isinstance(wanted, list | tuple):
        listed = "" if wanted is None else str(wanted)
        with errors_from(f"--where {key}"):
            check_commas(listed)
        values = listed.split(",")
    spelled = {squeezed(str(value)) for value in values}
    kept = [entry for entry in entries if squeezed(value_of(entry)) in spelled]
    if not kept:
        present = sorted({value_of(entry) for entry in entries} - {""})
        columns = sorted({column for entry in entries for column in entry.row.settings})
        hint = suggestion(wanted, present[:20]) if present else f"no such column; {suggestion(key, columns)}"
        raise InputError(f"--where {key}={wanted}: no row matches; {hint}")
    return kept
