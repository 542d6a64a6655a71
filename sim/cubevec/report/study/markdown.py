"""A study's report as Markdown. All but the author's prose stays text."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from cubevec.report.document import Bullets, FileLinks, Part, Prose, Section, TextTable
from cubevec.report.study.contents import Drawn

_MARKUP = re.compile(r"[\\`*\[\]<|$&~]|(?<![^\W_])_|_(?![^\W_])|^[#>]")


def markdown_text(title: str, sections: Sequence[Section]) -> str:
    """The whole report."""
    blocks = [f"# {_text(title)}"]
    for section in sections:
        blocks += [f"## {_text(section.title)}"] * bool(section.title) + [
            _block(part) for part in section.parts
        ]
    return "\n\n".join(blocks) + "\n"


def _block(part: Part) -> str:
    match part:
        case Prose():
            return part
        case Drawn():
            return f"![{_text(part.file)}]({quote(part.file)})" + f"\n\n{part.caption}" * bool(part.caption)
        case Bullets():
            return "\n".join(f"- {_text(line)}" for line in part.lines)
        case FileLinks():
            return "\n".join(f"[{_text(label)}]({quote(path)})" for label, path in part.targets)
        case TextTable():
            rule = ["---" if column in part.word_columns else "--:" for column in range(len(part.headers))]
            lines = [map(_text, part.headers), rule, *(map(_text, row) for row in part.cells())]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines) + f"\n\n{part.note}" * bool(
                part.note
            )
    return _text(str(part))


def _text(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
