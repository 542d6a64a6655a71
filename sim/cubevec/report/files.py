"""Output files, which appear whole or not at all, and the checks that come before any work."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.report.document import Document, Plot
from cubevec.report.json_text import json_text
from cubevec.result import Result

Content = str | bytes | Iterator[str]
Files = Iterator[tuple[Path, Content]]
"""Each file's path and content. A long text may come in pieces."""

PAGE = "report.html"
_PLOT_FORMATS = ("png", "svg")


def save(result: Result, out: Path, plot_format: str, **options: Any) -> list[Path]:
    """Write the files of the result's view, and return their paths."""
    files = getattr(result._viewer(), "files", _json_and_page)
    return [write_file(*file) for file in files(result, out, check_plot_format(plot_format), **options)]


def _json_and_page(result: Result, out: Path, plot_format: str) -> Files:
    yield out / f"{result._view}.json", json_text(result)
    yield from page_files(result._document(), out, plot_format)


def page_files(document: Document, folder: Path, plot_format: str) -> Files:
    """The plots that have a name, and the page."""
    from cubevec.report.page import html_page

    for part in (part for section in document.sections for part in section.parts):
        if isinstance(part, Plot) and part.name:
            yield folder / f"{part.name}.{plot_format}", part.image(plot_format)
    yield folder / PAGE, html_page(document, plot_format)


def check_plot_format(plot_format: str) -> str:
    """`png` or `svg`, in any letter case."""
    if plot_format.lower() not in _PLOT_FORMATS:
        raise InputError(
            f"plot format: '{plot_format}' is not known; {suggestion(plot_format, _PLOT_FORMATS)}"
        )
    return plot_format.lower()


def check_output(out: str | os.PathLike[str] | None, is_folder: bool = True) -> None:
    """Refuse a place that cannot be written to, so that minutes of work are not lost."""
    if out is None:
        return
    path = Path(out).absolute()
    nearest = next(place for place in (path, *path.parents) if os.access(place, os.F_OK))
    if nearest.is_dir() != (is_folder or nearest != path):
        found = "folder; name a file" if nearest.is_dir() else "file, not a folder"
        raise InputError(f"{out}: cannot write it: {nearest} is a {found}")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{out}: cannot write it: {nearest} is read-only")


def write_file(path: Path, content: Content) -> Path:
    """Write `content` beside `path`, then move it into place. Missing folders are made."""
    pieces = [content] if isinstance(content, str | bytes) else content
    data = (piece.encode() if isinstance(piece, str) else piece for piece in pieces)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            _write(path, data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
    return path


def _write(path: Path, data: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(data)


def _replace(path: Path, data: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        _write(partial, data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
