"""One flat set of names for case files, `--set`, table columns and Python arguments.

Settings map a case key (`m`), a schedule key (`tile_m`), `chip` or a chip's key
(`chip.hbm.bandwidth_gb_s`) to its value. Later settings override earlier ones with `|`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.chip_file import find_chip, load_chip
from cubevec.hardware.schedule import Schedule
from cubevec.ops.case import CASE_TYPES, Case
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR, files_in, find_file
from cubevec.reading.schema import canonical, parse
from cubevec.reading.yaml_reader import parse_yaml, read_yaml

Settings = dict[str, Any]
CaseSource = str | Path | Mapping[str, Any] | None
"""A bundled workload's name, a file, what such a file would hold, or nothing."""

CASES_DIR = WORKLOADS_DIR / "cases"
_CHIP_PREFIX = "chip."


@dataclass(frozen=True)
class Job:
    """A checked case on a checked chip."""

    case: Case
    chip: Chip
    settings: Settings
    """What it was made from."""
    source: str
    """How errors name it."""

    def changed(self, changes: Mapping[str, Any]) -> "Job":
        """This job with some settings overridden. None leaves a key out."""
        return resolve(self.settings | flatten(changes, self.source), self.source)

    def named_in(self, error: InputError) -> InputError:
        """The error, starting with where this job came from."""
        return InputError(_at(self.source, str(error))) if self.source else error

    def written_out(self) -> Settings:
        """Its chip and case, without the schedule, as a case file would hold them."""
        chip = self.settings["chip"]
        if isinstance(chip, Chip):
            chip = chip.model_dump(mode="json", exclude={"figures", "sources"}, exclude_none=True)
        overrides = {key: value for key, value in self.settings.items() if key.startswith(_CHIP_PREFIX)}
        case = self.case.model_dump(mode="json", exclude={"schedule"}, exclude_none=True)
        return {"chip": str(chip) if isinstance(chip, Path) else chip, **overrides, **case}


def load_job(case: CaseSource = None, overrides: Mapping[str, Any] | None = None) -> Job:
    """The case with `overrides`, checked. An override of `chip` that is None is ignored."""
    source = str(case) if isinstance(case, str | Path) else ""
    changes = flatten(overrides or {}, "")
    if changes.get("chip", "") is None:
        del changes["chip"]
    return resolve(read_settings(case) | changes, source)


def read_settings(case: CaseSource) -> Settings:
    """A case as flat settings, not yet checked."""
    if case is None or isinstance(case, Mapping):
        return flatten(case or {}, "")
    path = find_file(case, files_in(CASES_DIR), "workload")
    return {"name": path.stem} | anchored(flatten(read_yaml(path), str(path)), path)


def anchored(settings: Settings, file: Path) -> Settings:
    """Settings read from `file`, with the files that they name found from its folder."""

    def chip_path(name: Any) -> Any:
        try:
            found = find_chip(str(name), file.parent)
        except InputError:
            return name  # refused later, unless it is overridden
        return name if found.parent == CONFIGS_DIR else str(found)

    moved = {key: str(file.parent / str(value)) for key, value in settings.items() if key.endswith("_file")}
    chip = settings.get("chip")
    if isinstance(chip, str):
        moved["chip"] = chip_path(chip)
    elif isinstance(chip, Mapping) and "extends" in chip:
        return settings | moved | {"chip": {**chip, "extends": chip_path(chip["extends"])}}
    return settings | moved


def flatten(data: Mapping[str, Any], source: str) -> Settings:
    """Keys in one spelling, with the `schedule` section's beside the rest."""
    settings: Settings = {}
    for key, value in data.items():
        name = canonical(key).removeprefix("schedule.")
        entries = {name: value}
        if name == "schedule":
            if not isinstance(value, Mapping | None):
                raise InputError(_at(source, f"schedule: must be lines of 'key: value', not {value!r:.60}"))
            entries = flatten(value or {}, source)
        for twice in entries.keys() & settings.keys():
            raise InputError(_at(source, f"duplicate key '{twice}'; keep one of them"))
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


def known_keys(op: str) -> list[str]:
    """The case and schedule keys that an op takes."""
    case_keys = [key for key in CASE_TYPES[canonical(op)].model_fields if key != "schedule"]
    return ["chip", *case_keys, *Schedule.model_fields]


def resolve(settings: Mapping[str, Any], source: str = "") -> Job:
    """Check flat settings. Every fault is listed, each starting with `source`."""
    stated = {key: value for key, value in settings.items() if value is not None}
    chip_overrides = {
        key.removeprefix(_CHIP_PREFIX): value
        for key, value in settings.items()
        if key.startswith(_CHIP_PREFIX)
    }
    own = {key: value for key, value in stated.items() if not key.startswith(_CHIP_PREFIX)}
    try:
        case = _case(own)
        if "chip" not in own:
            raise InputError(
                "chip: is missing; add it or pass --chip (`cubevec chips` lists the bundled ones)"
            )
        chip = load_chip(own["chip"], chip_overrides)
    except InputError as error:
        raise from_source(error, source) from None
    return Job(case, chip, dict(settings), source)


def _case(settings: Settings) -> Case:
    op = canonical(settings.get("op", "matmul"))
    known = known_keys(op)
    faults = [_unknown(key, op, known) for key in settings if key not in known]
    if faults:
        raise InputError("\n".join(faults))
    schedule = {key: value for key, value in settings.items() if key in Schedule.model_fields}
    own = {key: value for key, value in settings.items() if key not in schedule and key != "chip"}
    return parse(CASE_TYPES[op], own | {"op": op, "schedule": schedule}, "")


def _unknown(key: str, op: str, known: list[str]) -> str:
    if others := [other for other in CASE_TYPES.names() if key in known_keys(other)]:
        return f"unknown key '{key}' for op {op}: remove it, or set op to {' or '.join(others)}"
    if key.partition(".")[0] in Chip.model_fields:
        return f"unknown key '{key}': did you mean '{_CHIP_PREFIX}{key}'?"
    return f"unknown key '{key}': {suggestion(key, known)}"


def from_source(error: InputError, source: str) -> InputError:
    """The error, with each of its lines starting with `source`."""
    return InputError("\n".join(_at(source, line) for line in str(error).splitlines()))


def _at(source: str, message: str) -> str:
    return f"{source}: {message}" if source else message
