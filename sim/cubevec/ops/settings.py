"""One flat set of names for case files, `--set`, table columns and Python arguments.

Settings map a case key (`m`), a schedule key (`tile_m`), `chip` or a chip's key
(`chip.hbm.bandwidth_gb_s`) to its value. Later settings override earlier ones with `|`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, UnknownKeyError, errors_from, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.chip_file import load_chip
from cubevec.hardware.schedule import Schedule
from cubevec.ops.case import CASE_TYPES, Case
from cubevec.reading.schema import canonical, parse

Settings = dict[str, Any]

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
    cutoff_ps: int | None = None
    """A search sets this, so that the job is not simulated if its lower bound is higher."""

    def changed(self, changes: Mapping[str, Any]) -> "Job":
        """This job with some settings overridden. None leaves a key out."""
        return resolve({**self.settings, **changes}, self.source)

    def scheduled(self, changes: Mapping[str, Any]) -> "Job":
        """`changed` for schedule keys alone, without reading the chip again."""
        schedule = parse(Schedule, {**self.case.schedule.stated(), **changes}, "")
        case = self.case.model_copy(update={"schedule": schedule})
        return replace(self, case=case, settings={**self.settings, **changes})

    def written_out(self) -> Settings:
        """Its chip and case, without the schedule, as a case file would hold them."""
        case = self.case.model_dump(mode="json", exclude={"schedule"}, exclude_none=True)
        return written_chip(self.settings) | case


def chip_settings(settings: Mapping[str, Any]) -> Settings:
    """`chip` and its overrides."""
    overrides = {key: value for key, value in settings.items() if key.startswith(_CHIP_PREFIX)}
    return {"chip": settings.get("chip"), **overrides}


def written_chip(settings: Mapping[str, Any]) -> Settings:
    """The same, as a case file would hold them."""
    chip = settings["chip"]
    if isinstance(chip, Chip):
        chip = chip.model_dump(mode="json", exclude={"figures", "sources"}, exclude_none=True)
    return chip_settings(settings) | {"chip": str(chip) if isinstance(chip, Path) else chip}


def known_keys(op: str) -> list[str]:
    """The case and schedule keys that an op takes."""
    case_keys = [key for key in CASE_TYPES[canonical(op)].model_fields if key != "schedule"]
    return ["chip", *case_keys, *Schedule.model_fields]


def resolve(settings: Mapping[str, Any], source: str = "") -> Job:
    """Check flat settings. Every fault is listed, each starting with `source`."""
    own = {key: value for key, value in settings.items() if key.partition(".")[0] != "chip"}
    with errors_from(source):
        return Job(resolve_case(own), resolve_chip(settings), dict(settings), source)


def resolve_chip(settings: Mapping[str, Any]) -> Chip:
    """The chip that flat settings name, with their overrides."""
    overrides = chip_settings(settings)
    if (chip := overrides.pop("chip")) is None:
        raise InputError("chip: is missing; add it or pass --chip (`cubevec chips` lists the bundled ones)")
    return load_chip(chip, {key.removeprefix(_CHIP_PREFIX): value for key, value in overrides.items()})


def resolve_case(settings: Mapping[str, Any]) -> Case:
    """The case that flat case and schedule keys describe. A key that is None is left out."""
    stated = {key: value for key, value in settings.items() if value is not None}
    op = canonical(stated.get("op", "matmul"))
    known = known_keys(op)
    if unknown := [key for key in stated if key not in known]:
        misspelt = any(not _ops_that_take(key) for key in unknown)
        faults = "\n".join(_unknown(key, op, known) for key in unknown)
        raise UnknownKeyError(faults) if misspelt else InputError(faults)
    schedule = {key: value for key, value in stated.items() if key in Schedule.model_fields}
    own = {key: value for key, value in stated.items() if key not in schedule}
    return parse(CASE_TYPES[op], own | {"op": op, "schedule": schedule}, "")


def _ops_that_take(key: str) -> list[str]:
    return [op for op in CASE_TYPES.names() if key in known_keys(op)]


def _unknown(key: str, op: str, known: list[str]) -> str:
    if others := _ops_that_take(key):
        return f"unknown key '{key}' for op {op}: remove it, or set op to {' or '.join(others)}"
    if key.partition(".")[0] in Chip.model_fields:
        return f"unknown key '{key}': did you mean '{_CHIP_PREFIX}{key}'?"
    return f"unknown key '{key}': {suggestion(key, known)}"
