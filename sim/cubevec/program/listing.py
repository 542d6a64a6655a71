"""A user's kernel as its author knows it: its source, and what each line does."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any


@dataclass
class ListedLine:
    """What is known of a line before the kernel runs."""

    file: str
    number: int
    text: str
    moved_bytes: int = 0
    problems: dict[str, None] = field(default_factory=dict)
    """In words, each once."""
    work: Counter[str] = field(default_factory=Counter)
    """What it gives the `cube`, the `vector` unit and `memory`, each in any unit that all lines share."""


@dataclass
class Listing:
    """A profiled instruction's Meaning has the attribute `lines`: each line's share of it, by its place here."""

    kernel: str
    lines: list[ListedLine]
    facts: dict[str, Any]
    """How it was compiled and launched."""
    assumptions: list[str]
    guesses_counts: bool
    """How often some loop runs is only assumed."""
