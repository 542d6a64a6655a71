"""A section's points: its axes, and the settings at each place on them."""

import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

from cubevec.errors import InputError, LimitError, suggestion
from cubevec.importers.case_file import anchored, flatten, read_settings
from cubevec.importers.study_file import SectionSpec, StudyFile, spelled
from cubevec.ops.settings import Settings
from cubevec.reading.expression import is_number
from cubevec.reading.limits import MAX_SWEEP_POINTS
from cubevec.reading.ranges import parse_values
from cubevec.reading.schema import canonical, number

Position = tuple[int, ...]
"""A step on each axis."""


@dataclass(frozen=True, slots=True)
class AxisValue:
    """One place on an axis."""

    labels: dict[str, Any]
    settings: Settings


@dataclass(frozen=True)
class Axis:
    """It has several columns where keys move together."""

    columns: tuple[str, ...]
    steps: tuple[AxisValue, ...]


@dataclass(frozen=True)
class Member:
    """One case of a suite. A point without a suite has one member, which has no name."""

    name: str
    weight: float
    settings: Settings


class Grid:
    """Every combination of a section's axes, the last one changing fastest."""

    def __init__(
        self, file: StudyFile, section: SectionSpec, at: str, fixed: Settings, varied: Mapping[str, Any]
    ) -> None:
        """`at` is how errors name the section. `fixed` and `varied` override it."""
        self._file, self._at = file, at
        self._case_files: dict[str, Settings] = {}
        self._base = (
            self._read({"case": section.case} if section.case else {}, "case")
            | self._read(file.study.set, "set")
            | self._read(section.set, "set")
        )
        self.members = [self._member(name, entry) for name, entry in section.suite.items()] or [
            Member("", 1, {})
        ]
        self.fixed = {key: value for key, value in fixed.items() if key not in varied}
        own = {
            key: values if isinstance(values, Mapping) else parse_values(values, self.at(f"vary.{key}"))
            for key, values in spelled(section.vary, self.at("vary")).items()
        }
        added = {key: parse_values(values, f"--vary {key}") for key, values in varied.items()}
        self._check_size({"case": section.cases, "variant": section.variants} | own | added, section.together)
        axes = self._named("case", section.cases)
        for key, values in own.items():
            if key in axes or (key == "variant" and section.variants):
                raise InputError(f"{self.at('vary')}: '{key}' is already an axis, from {key}s; keep one")
            axes |= self._from_file(key, values)
        for key in axes.keys() & self.fixed.keys():
            axes[key] = _plain_axis(key, [self.fixed[key]])
        axes |= {key: _plain_axis(key, values) for key, values in added.items()}
        self._has_variants = bool(section.variants)
        self.axes = self._joined(axes | self._named("variant", section.variants), section.together)
        self.columns = [column for axis in self.axes for column in axis.columns]
        self.size = math.prod(len(axis.steps) for axis in self.axes)

    def at(self, key: str = "") -> str:
        """How errors name one of the section's keys."""
        return self._file.at(self._at, key)

    def positions(self) -> Iterator[Position]:
        """Those of all points, in order."""
        return itertools.product(*(range(len(axis.steps)) for axis in self.axes))

    def labels(self, position: Position) -> dict[str, Any]:
        """The point's value in each of the axes' columns."""
        return {column: label for step in self._steps(position) for column, label in step.labels.items()}

    def settings(self, position: Position, member: Member) -> Settings:
        """What the point runs."""
        layers = [self._base, member.settings, *(step.settings for step in self._steps(position))]
        layers.insert(-1 if self._has_variants else len(layers), self.fixed)
        settings = {key: value for layer in layers for key, value in layer.items()}
        case = settings.pop("case", None)
        return settings if case is None else self._case(str(case)) | settings

    def axis_of(self, column: str, key: str) -> Axis:
        """The axis with that column, which the section's `key` names."""
        for axis in self.axes:
            if column in axis.columns:
                return axis
        fix = suggestion(column, self.columns) if self.columns else "vary it"
        raise InputError(f"{self.at(key)}: '{column}' is not an axis; {fix}")

    def _check_size(self, values: Mapping[str, Sized], groups: tuple[tuple[str, ...], ...]) -> None:
        """Counted before the axes are built, which would take long for a grid that is too large."""
        counts = {key: len(each) or 1 for key, each in values.items() if key not in self.fixed}
        joined = [max((counts.pop(key, 1) for key in group), default=1) for group in groups]
        if (points := math.prod([*joined, *counts.values(), len(self.members)])) > MAX_SWEEP_POINTS:
            raise LimitError(
                f"{self.at('vary')}: {points:,} points are more than the limit of "
                f"{MAX_SWEEP_POINTS:,}; take fewer values, or move axes together"
            )

    def _steps(self, position: Position) -> Iterator[AxisValue]:
        return (axis.steps[index] for axis, index in zip(self.axes, position, strict=True))

    def _case(self, name: str) -> Settings:
        if name not in self._case_files:
            self._case_files[name] = read_settings(name)
        return self._case_files[name]

    def _read(self, data: Mapping[str, Any], key: str) -> Settings:
        """Settings from the study's file, with the files that they name found from its folder."""
        settings = flatten(data, self.at(key))
        if self._file.path is None:
            return settings
        case = self._file.path.parent / str(settings.get("case"))
        if isinstance(settings.get("case"), str) and os.path.isfile(case):  # noqa: PTH113 (it never raises)
            settings["case"] = str(case)
        stated = {name: value for name, value in settings.items() if value is not None}
        return settings | anchored(stated, self._file.path)

    def _member(self, name: str, entry: Mapping[str, Any]) -> Member:
        settings = self._read(entry, f"suite.{name}")
        weight = settings.pop("weight", 1)
        if isinstance(weight, bool) or not is_number(weight := number(weight)) or not 0 < weight < 1e15:
            raise InputError(
                f"{self.at(f'suite.{name}')}: the weight must be a number above 0, not {weight!r}"
            )
        return Member(canonical(name), weight, settings)

    def _from_file(self, key: str, values: Any) -> dict[str, Axis]:
        if not isinstance(values, Mapping):
            steps = (AxisValue({key: _label(value)}, self._read({key: value}, "vary")) for value in values)
            return {key: Axis((key,), tuple(steps))}
        if not values or not all(isinstance(entry, Mapping | None) for entry in values.values()):
            raise InputError(
                f"{self.at(f'vary.{key}')}: write a list, a range, or lines of 'label: {{key: value, ...}}'"
            )
        return self._named(key, values)

    def _named(self, column: str, entries: Mapping[Any, Any]) -> dict[str, Axis]:
        labels: list[Any] = [str(label) for label in entries]
        if all(is_number(number(label)) for label in labels):
            labels = [number(label) for label in labels]
        steps = tuple(
            AxisValue({column: label}, self._read(entry or {}, f"{column} {label}"))
            for label, entry in zip(labels, entries.values(), strict=True)
        )
        return {column: Axis((column,), steps)} if steps else {}

    def _joined(self, axes: dict[str, Axis], groups: tuple[tuple[str, ...], ...]) -> list[Axis]:
        for group in groups:
            if len(set(group)) != len(group) or len(group) < 2:
                raise InputError(f"{self.at('together')}: name two or more different axes, as in [[n, k]]")
            for key in group:
                if key not in axes:
                    fix = suggestion(key, axes) if axes else "vary it"
                    raise InputError(f"{self.at('together')}: '{key}' is not an axis of its own; {fix}")
            leader = max(group, key=list(axes).index) if "variant" in group else group[0]
            joined = self._zipped([axis for key, axis in axes.items() if key in group])
            axes = {key: axis for key, axis in axes.items() if key not in group or key == leader}
            axes[leader] = joined
        return [_without_repeats(axis) for axis in axes.values()]

    def _zipped(self, axes: list[Axis]) -> Axis:
        length = max(len(axis.steps) for axis in axes)
        if any(len(axis.steps) not in (1, length) for axis in axes):
            counts = ", ".join(f"{axis.columns[0]} has {len(axis.steps)}" for axis in axes)
            raise InputError(f"{self.at('together')}: give them equally many values; {counts}")
        abreast = ([axis.steps[index % len(axis.steps)] for axis in axes] for index in range(length))
        steps = (
            AxisValue(
                {key: value for step in steps for key, value in step.labels.items()},
                {key: value for step in steps for key, value in step.settings.items()},
            )
            for steps in abreast
        )
        return Axis(tuple(column for axis in axes for column in axis.columns), tuple(steps))


def _without_repeats(axis: Axis) -> Axis:
    """Only once keys are joined, since one of them may repeat while another changes."""
    return Axis(axis.columns, tuple({repr(step): step for step in axis.steps}.values()))


def _plain_axis(key: str, values: list[Any]) -> Axis:
    return Axis(
        (key,), tuple(AxisValue({key: _label(value)}, flatten({key: value}, key)) for value in values)
    )


def _label(value: Any) -> Any:
    """A value as one cell of a table."""
    if value is None:
        return "default"
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return " ".join(str(_label(item)) for item in value)
    return (
        json.dumps(value, default=str) if isinstance(value, Mapping) else str(getattr(value, "name", value))
    )
