"""Case files, `--set` and Python keywords, read as flat settings."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, errors_from
from cubevec.hardware.chip_file import find_chip
from cubevec.importers.python.function import function_named, names_python
from cubevec.ops.settings import Job, Settings, resolve
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR, files_in, find_file
from cubevec.reading.schema import canonical
from cubevec.reading.yaml_reader import parse_yaml, read_yaml

CaseSource = str | Path | Mapping[str, Any] | Callable[..., Any] | None
"""A bundled workload's name, a file, what such a file would hold, a function or `FILE.py:FUNCTION`, or nothing."""

FUNCTION_KEY, TRACE_KEY = "python_function", "trace_file"

CASES_DIR = WORKLOADS_DIR / "cases"
_HEAD_BYTES = 2**16
_TRACE_MARKS = (b'"traceEvents"', b'"deviceProperties"', b'"schemaVersion"', b'"ph"')


def load_job(case: CaseSource = None, overrides: Mapping[str, Any] | None = None) -> Job:
    """The case with `overrides`, checked."""
    return resolve(*overridden(case, overrides))


def overridden(case: CaseSource, overrides: Mapping[str, Any] | None) -> tuple[Settings, str]:
    """The case's settings with `overrides`, and how errors name it. A `chip` of None overrides nothing."""
    changes = flatten(overrides or {})
    if changes.get("chip", "") is None:
        del changes["chip"]
    if function := function_named(case):
        return {FUNCTION_KEY: function} | changes, str(function)
    return read_settings(case) | changes, str(case) if isinstance(case, str | Path) else ""


def read_settings(case: CaseSource) -> Settings:
    """A case as flat settings, not yet checked."""
    if case is None or isinstance(case, Mapping):
        return flatten(case or {})
    if callable(case) or names_python(case):
        return {FUNCTION_KEY: case}  # which is refused, since only `overridden` makes a Function of it
    path = find_file(case, files_in(CASES_DIR), "workload")
    if is_trace(path):
        return {TRACE_KEY: str(path)}
    return {"name": path.stem} | anchored(flatten(read_yaml(path), str(path)), path)


def is_trace(path: Path) -> bool:
    """Whether a file is a profiler's trace, and not a case or a result."""
    if not path.name.lower().endswith((".json", ".gz")) or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return (
        path.suffix.lower() == ".gz"
        or head.startswith(b"\x1f\x8b")
        or any(mark in head.replace(b"\0", b"") for mark in _TRACE_MARKS)
    )


def anchored(settings: Settings, file: Path) -> Settings:
    """Settings read from `file`, with the files that they name found from its folder."""

    def chip_path(name: Any) -> Any:
        try:
            found = find_chip(str(name), file.parent)
        except InputError:
            return name  # refused later, unless it is overridden
        return name if found.parent == CONFIGS_DIR else str(found)

    moved: Settings = {
        key: str(file.parent / str(value)) for key, value in settings.items() if key.endswith("_file")
    }
    # Unlike Path's own, this `exists` never raises.
    if isinstance(model := settings.get("model"), str) and os.path.exists(file.parent / model):  # noqa: PTH110
        moved["model"] = str(file.parent / model)
    chip = settings.get("chip")
    if isinstance(chip, str):
        moved["chip"] = chip_path(chip)
    elif isinstance(chip, Mapping) and "extends" in chip:
        moved["chip"] = {**chip, "extends": chip_path(chip["extends"])}
    return settings | moved


def flatten(data: Mapping[str, Any], source: str = "") -> Settings:
    """Keys in one spelling, with the `schedule` section's beside the rest."""
    settings: Settings = {}
    with errors_from(source):
        for key, value in data.items():
            name = canonical(key).removeprefix("schedule.")
            entries = {name: value}
            if name == "schedule":
                if not isinstance(value, Mapping | None):
                    raise InputError(f"schedule: must be lines of 'key: value', not {value!r:.60}")
                entries = flatten(value or {})
            for twice in entries.keys() & settings.keys():
                raise InputError(f"duplicate key '{twice}'; keep one of them")
            settings |= entries
    return settings


def parse_assignments(assignments: Iterable[str], flag: str = "--set") -> Settings:
    """`key=value` texts as settings; each value is YAML."""
    settings: Settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} {assignment}: write it as key=value")
        settings |= flatten({key: parse_yaml(value, f"{flag} {key}")}, flag)
    return settings
