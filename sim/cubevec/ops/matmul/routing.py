"""How many rows each expert gets: from running totals, from a file, or by routing tokens."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cubevec.errors import InputError
from cubevec.reading.limits import MAX_DIMENSION, MAX_EXPERTS, MAX_ROUTING_DRAWS, MAX_YAML_BYTES
from cubevec.reading.schema import whole_number
from cubevec.reading.text import read_text
from cubevec.reading.thousands import split_list

Routing = Literal["balanced", "uniform", "zipf"]
_DRAWS_AT_ONCE = 2**20


def split_numbers(value: Any) -> Any:
    """A list, or its numbers in one string, as a table's cell holds them."""
    if isinstance(value, str):
        return split_list(value)
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [value] if isinstance(value, int | float) else value


def counts_from_totals(totals: Sequence[int]) -> tuple[int, ...]:
    """[1, 1, 3] -> (1, 0, 2)."""
    for position, (before, total) in enumerate(pairwise(totals), start=1):
        if total < before:
            raise InputError(
                f"decreases from {before} to {total} at position {position} (counted from 0); "
                "it holds running totals, so use group_counts for counts"
            )
    return tuple(total - before for before, total in pairwise([0, *totals]))


def read_counts(path: Path) -> tuple[int, ...]:
    """The counts in a `.npy` file, or in one row or one column of text, which may have a heading."""
    words = _array_words(path) if path.suffix.lower() == ".npy" else _text_words(path)
    if not 0 < len(words) <= MAX_EXPERTS:
        raise InputError(f"{path}: holds {len(words):,} counts; expected 1 to {MAX_EXPERTS:,}")
    counts = tuple(whole_number(word) for word in words)
    for position, count in enumerate(counts):
        if not isinstance(count, int) or not 0 <= count <= MAX_DIMENSION:
            raise InputError(f"{path}: '{count}' at position {position} (counted from 0) is not a count")
    return counts


def _array_words(path: Path) -> list[str]:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        return [str(value) for value in array.reshape(-1)[: MAX_EXPERTS + 1]]
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"{path}: cannot read it as a NumPy array: {error}") from None


def _text_words(path: Path) -> list[str]:
    lines = [line.partition("#")[0] for line in read_text(path, MAX_YAML_BYTES).splitlines()]
    rows = [words for line in lines if (words := split_numbers(line))]
    while rows and rows[0][0][0].isalpha():
        rows.pop(0)
    if len(rows) > 1 and any(len(row) > 1 for row in rows) and not lines[0].lstrip().startswith("["):
        raise InputError(f"{path}: has several rows and columns; keep only the counts, in one row or column")
    return [word for row in rows for word in row]


def route_tokens(
    tokens: int, experts: int, top_k: int, routing: Routing, skew: float, seed: int
) -> tuple[int, ...]:
    """Counts when each token goes to `top_k` different experts. The same seed gives the same counts."""
    if top_k > experts:
        raise InputError(f"top_k = {top_k} exceeds experts = {experts}")
    if routing == "balanced":
        return tuple(np.diff(np.arange(experts + 1, dtype=object) * (tokens * top_k) // experts).tolist())
    if tokens * experts > MAX_ROUTING_DRAWS:
        raise InputError(
            f"tokens x experts exceeds the limit of {MAX_ROUTING_DRAWS:,}; use routing: balanced"
        )
    # The legacy generator's stream is frozen, so a stored case keeps its counts across NumPy versions.
    random = np.random.RandomState(seed)
    ranks = random.permutation(experts) + 1.0
    rarity = ranks**skew if routing == "zipf" else np.ones(experts)
    counts = np.zeros(experts, np.int64)
    batch = max(1, _DRAWS_AT_ONCE // experts)
    for first in range(0, tokens, batch):
        # The first k of racing exponential clocks are a weighted draw without replacement.
        clocks = random.standard_exponential((min(batch, tokens - first), experts)) * rarity
        counts += np.bincount(np.argpartition(clocks, top_k - 1)[:, :top_k].ravel(), minlength=experts)
    return tuple(counts.tolist())
