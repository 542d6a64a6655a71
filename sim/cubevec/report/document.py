"""The parts of a report, before they are laid out for a terminal or a page. All but `Prose` is plain text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Prose(str):
    """Markdown that a study's author wrote. Any HTML in it stays text."""


@dataclass(frozen=True)
class TextTable:
    """Cells are shown as `str` gives them, and None as nothing."""

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    word_columns: Collection[int] = (0,)
    """Those aligned left; the rest hold numbers."""
    note: str = ""

    def cells(self) -> list[list[str]]:
        """The rows as text."""
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]


@dataclass(frozen=True)
class Plot:
    """A figure, or the bytes of its PNG or SVG file."""

    figure: "Figure | bytes"
    caption: str = ""


@dataclass(frozen=True)
class Code:
    """Text whose layout matters, such as a case file."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    lines: Sequence[str]


@dataclass(frozen=True)
class FileLinks:
    """Files beside the page: each a label and a relative path."""

    targets: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Viewer:
    """The timeline that zooms and pans; `data` is from `viewer_data`."""

    data: dict[str, Any]


Part = str | TextTable | Plot | Code | Bullets | FileLinks | Viewer
"""A `str` is a paragraph, or `Prose`."""


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, and what follows it."""

    title: str
    parts: Sequence[Part]
