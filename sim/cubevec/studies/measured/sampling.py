"""Which shapes are held back from a fit, and samples that cover every kind of row."""

import hashlib
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from cubevec.importers.tables.entries import Entry
from cubevec.studies.groups import grouped

_HELD_BACK_SHARE = 0.25
_FAMILY_KEYS = ("op", "style", "pipeline", "a_dtype", "w_dtype", "w_layout", "l2")


def _draw(seed: int, text: str) -> float:
    """A number in [0, 1) that depends on nothing else, so that new rows leave the others' draws alone."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=6).digest()) / 2**48


def is_held_back(entry: Entry, seed: int = 0) -> bool:
    """Whether its shape is among the quarter that fits leave out."""
    return _draw(seed, entry.shape) < _HELD_BACK_SHARE


def split_by_shape(entries: Sequence[Entry], seed: int = 0) -> tuple[list[Entry], list[Entry]]:
    """The rows to fit and those to hold back. Of two shapes or more, each side gets at least one."""
    draws = {entry.shape: _draw(seed, entry.shape) for entry in entries}
    ordered = sorted(draws, key=draws.__getitem__)
    count = sum(draw < _HELD_BACK_SHARE for draw in draws.values())
    held_back = set(ordered[: min(max(count, 1), len(ordered) - 1)])
    return (
        [entry for entry in entries if entry.shape not in held_back],
        [entry for entry in entries if entry.shape in held_back],
    )


def family(entry: Entry) -> Hashable:
    """Equal for the rows that run the same kind of kernel on one chip."""
    return (entry.table.path, entry.chip_name, *(str(entry.settings.get(key)) for key in _FAMILY_KEYS))


def stratum(entry: Entry) -> Hashable:
    """Its family, by decade of measured time; rows with measured bytes are apart."""
    return family(entry), math.floor(math.log10(entry.row.time_us or 1)), bool(entry.row.hbm_read_bytes)


def per_table(entries: Iterable[Entry]) -> dict[Path, list[Entry]]:
    """The rows of each file."""
    return grouped(entries, lambda entry: entry.table.path)


def quotas(tables: Mapping[Path, Sequence[Entry]], size: int) -> Counter[Path]:
    """`size` rows shared out by the root of each table's length, so that short ones have a say."""
    turns = [
        (rank / math.sqrt(len(rows)), path) for path, rows in tables.items() for rank in range(len(rows))
    ]
    return Counter(path for _, path in sorted(turns, key=lambda turn: turn[0])[:size])


def stratified(entries: Sequence[Entry], size: int, seed: int = 0, evenness: float = 0) -> list[Entry]:
    """`size` rows, in their order. With an `evenness` of 0 each stratum has its share; with 1, as many."""
    turns: dict[Entry, float] = {}
    for members in grouped(entries, stratum).values():
        draws = {entry: _draw(seed, f"{entry.shape} line {entry.row.line}") for entry in members}
        offset = draws[members[0]]
        for rank, entry in enumerate(sorted(members, key=draws.__getitem__)):
            turns[entry] = (rank + offset) / len(members) ** (1 - evenness)
    chosen = set(sorted(entries, key=turns.__getitem__)[:size])
    return [entry for entry in entries if entry in chosen]
