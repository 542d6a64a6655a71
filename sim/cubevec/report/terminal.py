"""A Document for a terminal. Nothing in it is read as markup."""

from collections.abc import Iterator
from itertools import pairwise

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from cubevec.report.document import (
    Bullets,
    Document,
    FileLinks,
    Part,
    Plot,
    Prose,
    TextTable,
    Verbatim,
    Viewer,
)

_MOST_ROWS = 60


def for_terminal(document: Document) -> Group:
    """What a page shows, less its plots and links."""
    lines: list[RenderableType] = [Text("  ").join([_text(document.title, "bold"), _text(document.subtitle)])]
    if document.verdict:
        lines.append(_text(document.verdict, "bold"))
    for section in document.sections:
        if parts := section.shown(Plot, FileLinks, Viewer):
            lines += [Text(), _text(section.title, "bold")] if section.title else [Text()]
            for before, part in pairwise(["", *parts]):
                if isinstance(before, TextTable | Bullets):
                    lines.append(Text())
                lines += _render_part(part)
    return Group(*lines)


def plain_text(document: Document, width: int = 100) -> str:
    """The same as a string without colours."""
    console = Console(width=width, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(for_terminal(document))
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _render_table(table: TextTable) -> Table:
    shown = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        show_header=any(table.headers),
    )
    for column, header in enumerate(table.headers):
        shown.add_column(
            _text(header), justify="left" if column in table.word_columns else "right", overflow="fold"
        )
    for row in table.cells():
        shown.add_row(*map(_text, row))
    return shown


def _render_part(part: Part) -> Iterator[RenderableType]:
    if isinstance(part, Prose):
        from cubevec.report.prose import plain_parts

        yield from (shown for plain in plain_parts(part) for shown in _render_part(plain))
    elif isinstance(part, str):
        yield _text(part)
    elif isinstance(part, TextTable):
        table = part.cut(_MOST_ROWS) if part.rest else part
        yield _render_table(table)
        if table.note:
            yield _text(table.note, "dim")
    elif isinstance(part, Verbatim):
        yield from map(_text, part.text.splitlines())
    elif isinstance(part, Bullets):
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for line in part.lines:
            grid.add_row("-", _text(line))
        yield grid


def _text(words: str, style: str = "") -> Text:
    return Text("".join(letter if letter.isprintable() else " " for letter in words), style)
