"""A Document as Markdown. All but an author's prose stays text."""

import re
from collections.abc import Iterator
from urllib.parse import quote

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

_MARKUP = re.compile(r"[\\`*\[\]<|$&~]|(?<![^\W_])_|_(?![^\W_])|^[#>]")
_MOST_ROWS = 100


def markdown_text(document: Document, plot_format: str = "png") -> str:
    """The whole report. It shows the plots that are files beside it."""
    blocks = [f"# {_text(document.title)}", _text(document.subtitle), _text(document.verdict)]
    for section in document.sections:
        parts = section.shown(Viewer)
        if parts and section.title:
            blocks.append(f"## {_text(section.title)}")
        blocks += [block for part in parts for block in _blocks(part, plot_format)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(part: Part, plot_format: str) -> Iterator[str]:
    match part:
        case Prose():
            yield part
        case str():
            yield _text(part)
        case Plot() if part.name:
            yield f"![{_text(part.name)}.{plot_format}]({quote(part.name)}.{plot_format})"
            yield from _blocks(part.caption, plot_format)
        case Verbatim():
            yield "\n".join(f"    {line}" for line in part.text.splitlines())
        case Bullets():
            yield "\n".join(f"- {_text(line)}" for line in part.lines)
        case FileLinks():
            yield "\n".join(f"[{_text(label)}]({quote(path)})" for label, path in part.targets)
        case TextTable():
            table = part.cut(_MOST_ROWS) if part.rest else part
            rule = ["---" if column in table.word_columns else "--:" for column in range(len(table.headers))]
            lines = [map(_text, table.headers), rule, *(map(_text, row) for row in table.cells())]
            yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
            yield _text(table.note)


def _text(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
