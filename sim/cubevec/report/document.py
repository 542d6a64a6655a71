"""The parts of a report, before they are laid out for a terminal or a page. All but `Prose` is plain text."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from cubevec.report import plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONG_CELL = 24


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
    rest: str = ""
    """Where to find all rows. Only a table that says so is cut short in a terminal or in Markdown."""
    sortable: bool = True
    """Not where each row is a different quantity."""

    def __bool__(self) -> bool:
        return bool(self.rows)

    def cut(self, most_rows: int) -> "TextTable":
        """Its first rows, with a note that says so."""
        if len(self.rows) <= most_rows:
            return self
        said = "; ".join(filter(None, (f"The first {most_rows:,} of {len(self.rows):,} rows", self.rest)))
        return replace(self, rows=self.rows[:most_rows], note=f"{said}. {self.note}".strip())

    def cells(self) -> list[list[str]]:
        """The rows as text."""
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    def long_columns(self) -> list[int]:
        """Those whose text leaves no room for other columns on a phone."""
        lengths = [max(map(len, cells)) for cells in zip(*self.cells(), strict=True)]
        return [at for at, length in enumerate(lengths) if length > _LONG_CELL and at in self.word_columns]


@dataclass(frozen=True)
class Plot:
    """A figure, which is drawn only where it is shown."""

    draw: Callable[[], "Figure"]
    description: str
    """What it shows, for those who cannot see it."""
    name: str = ""
    """With one, it is also a file beside the page."""
    caption: str = ""
    _images: dict[str, bytes] = field(default_factory=dict)

    def image(self, plot_format: str) -> bytes:
        """As a PNG or SVG file."""
        if plot_format not in self._images:
            self._images[plot_format] = plots.figure_bytes(self.draw(), plot_format)
        return self._images[plot_format]


@dataclass(frozen=True)
class Verbatim:
    """Text whose layout matters, such as a case file."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    lines: Sequence[str]

    def __bool__(self) -> bool:
        return bool(self.lines)


@dataclass(frozen=True)
class FileLinks:
    """Other files: each a label, and a path from the page's folder."""

    targets: Sequence[tuple[str, str]]

    def __bool__(self) -> bool:
        return bool(self.targets)


@dataclass(frozen=True)
class Viewer:
    """The timeline that zooms and pans; `data` is from `viewer_data`."""

    data: dict[str, Any]


Part = str | TextTable | Plot | Verbatim | Bullets | FileLinks | Viewer
"""A `str` is a paragraph, or `Prose`."""


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, and what follows it. With nothing to show, it is left out."""

    title: str
    parts: Sequence[Part]

    def shown(self, *kinds_left_out: type) -> list[Part]:
        """Its parts, without empty ones and those that a renderer cannot show."""
        return [part for part in self.parts if part and not isinstance(part, kinds_left_out)]


class Document(NamedTuple):
    """A whole report, for any renderer."""

    title: str
    verdict: str
    sections: Sequence[Section]
    subtitle: str = ""
    back: str = ""
    """The words of a link to the page in the folder above, if this page is part of that report."""
