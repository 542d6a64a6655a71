"""A report's sections, for a terminal. Nothing in them is read as markup."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from cubevec.report.document import Bullets, Code, Part, Prose, Section, TextTable


def render_report(title: str, verdict: str, sections: Sequence[Section], subtitle: str = "") -> Group:
    """What `html_page` shows, less its plots."""
    lines: list[RenderableType] = [
        Text.assemble(_text(title, "bold"), "  " * bool(subtitle), _text(subtitle))
    ]
    lines += [_text(verdict, "bold")] * bool(verdict)
    for section in sections:
        lines += [Text(), *[_text(section.title, "bold")] * bool(section.title)]
        lines += [shown for part in section.parts for shown in _render_part(part)]
    return Group(*lines)


def plain_text(report: RenderableType, width: int = 100) -> str:
    """The report as a string without colours."""
    console = Console(width=width, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(report)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def render_table(table: TextTable) -> Table:
    """One table, without its note."""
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
        yield render_table(part)
        if part.note:
            yield _text(part.note, "dim")
    elif isinstance(part, Code):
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
