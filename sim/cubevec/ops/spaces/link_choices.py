"""The other ways to run the communication of a schedule."""

from collections.abc import Iterable
from typing import Any

from cubevec.hardware.chip import Chip
from cubevec.hardware.links import ALGORITHMS
from cubevec.ops.spaces.space import Point

_CHUNKS = (1, 2, 4, 8)


def link_choices(chip: Chip, used: Point) -> dict[str, list[Any]]:
    """For each key of `used` that concerns the links, its other values."""
    if chip.links is None:
        return {}
    cores = used.get("link_cores", 1)
    choices: dict[str, Iterable[Any]] = {
        "algorithm": ALGORITHMS,
        "protocol": chip.links.protocols,
        "chunks": _CHUNKS,
        "link_cores": (max(1, cores // 2), cores * 2),
    }
    return {key: [one for one in choices[key] if one != used[key]] for key in choices if key in used}
