"""An author's Markdown, as HTML or as plain parts."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from cubevec.report.document import Bullets, Part, TextTable, Verbatim

# Without images, so that a page fetches nothing.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


def prose_html(prose: str) -> str:
    """Safe to put in a page."""
    return str(_PARSER.render(prose))


def plain_parts(prose: str) -> Iterator[Part]:
    """Its paragraphs, lists, code and tables, without emphasis."""
    for node in SyntaxTreeNode(_PARSER.parse(prose)).children:
        if node.type.endswith("_list"):
            yield Bullets([_words(item) for item in node.children])
        elif node.type in ("fence", "code_block"):
            yield Verbatim(node.content)
        elif node.type == "table":
            headers, *rows = (
                [_words(cell) for cell in row.children] for half in node.children for row in half.children
            )
            yield TextTable(headers, rows, range(len(headers)))
        else:
            yield _words(node)


def _words(node: SyntaxTreeNode) -> str:
    if not node.children:
        return " " if node.type.endswith("break") else node.content
    joint = " " if node.type == "list_item" or node.type.endswith(("_list", "quote")) else ""
    target = f" ({node.attrs['href']})" if node.type == "link" else ""
    return joint.join(map(_words, node.children)) + target
