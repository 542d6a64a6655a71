"""A user's own search space: values for schedule keys, or a list of whole schedules."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule
from cubevec.importers.case_file import flatten
from cubevec.ops.spaces.space import Point, Space, listed_axis
from cubevec.reading.limits import MAX_SWEEP_POINTS, MAX_YAML_BYTES
from cubevec.reading.ranges import parse_values
from cubevec.reading.schema import parse
from cubevec.reading.text import read_text
from cubevec.reading.yaml_reader import parse_yaml

SpaceSource = str | Path | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A file, or what it would hold."""

_MOST_TRIED_WHOLE = 2000  # a larger space is searched one axis at a time


def load_points(source: SpaceSource) -> list[Point]:
    """Every point of a space of a function's own keys."""
    label, data = _read(source)
    if isinstance(data, Mapping) and data:
        axes = {key: parse_values(values, f"{label}: {key}") for key, values in flatten(data, label).items()}
        if prod(map(len, axes.values())) > _MOST_TRIED_WHOLE:
            raise InputError(
                f"{label}: has over {_MOST_TRIED_WHOLE:,} points, which must each be compiled; give fewer"
            )
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if isinstance(data, list | tuple) and data and all(isinstance(entry, Mapping) for entry in data):
        return [flatten(entry, label) for entry in data]
    raise InputError(f"{label}: must be lines such as 'bn: [64, 128]', or a list of settings")


def _read(source: SpaceSource) -> tuple[str, Any]:
    if isinstance(source, str | Path):
        return str(source), parse_yaml(read_text(Path(source), MAX_YAML_BYTES), str(source))
    return "space", source


def load_space(source: SpaceSource) -> Space:
    """The space, with every value checked."""
    label, data = _read(source)
    if isinstance(data, Mapping) and (choices := _choices(data, label)):
        whole = prod(map(len, choices.values())) <= _MOST_TRIED_WHOLE
        leads = {key: whole or key in ("pipeline", "tile_m", "tile_n", "split_k") for key in choices}
        if prod(len(choices[key]) for key in choices if leads[key]) > MAX_SWEEP_POINTS:
            raise InputError(f"{label}: has over {MAX_SWEEP_POINTS:,} tilings; give fewer values")
        return Space(tuple(listed_axis(options, leads[key]) for key, options in choices.items()))
    if isinstance(data, list | tuple) and data and all(isinstance(entry, Mapping) for entry in data):
        points = [_checked(entry, f"{label}: entry {at}") for at, entry in enumerate(data, start=1)]
        return Space((listed_axis(points, leading=True),))
    raise InputError(f"{label}: must be lines such as 'tile_n: [64, 128]', or a list of schedules")


def _choices(data: Mapping[str, Any], label: str) -> dict[str, list[Point]]:
    choices = {}
    for key, values in flatten(data, label).items():
        if key == "format_version" and values == 1:
            continue
        choices[key] = [_checked({key: value}, label) for value in parse_values(values, f"{label}: {key}")]
    return choices


def _checked(entry: Mapping[str, Any], label: str) -> Point:
    return parse(Schedule, flatten(entry, label), label).stated()
