"""All that commands print and write: results, where their files went, and progress."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from cubevec.cli.options import JsonOption, option
from cubevec.errors import InputError
from cubevec.progress import Progress
from cubevec.report.document import Document, Section
from cubevec.report.files import check_output, check_plot_format
from cubevec.report.json_text import json_text
from cubevec.report.table_files import check_table_output, chosen_format, table_text
from cubevec.result import SCHEMA_VERSION, Result

_PIPED_WIDTH = 160


def show(result: Result, as_json: bool, paths: Sequence[Path] = (), err: bool = False) -> None:
    """Print a result, and list the files that it was saved to. Beside JSON, that goes to standard error."""
    from rich.console import Console

    from cubevec.report.terminal import for_terminal, plain_text

    if as_json:
        typer.echo(json_text(result), nl=False)
        for warning in getattr(result, "warnings", ()):
            typer.echo(f"warning: {warning}", err=True)
    elif (console := Console(stderr=err)).is_terminal:
        console.print(for_terminal(result._document()))
    else:
        typer.echo(plain_text(result._document(), max(console.width, _PIPED_WIDTH)), err=err)
    if paths:
        typer.echo("\n".join(["", *_where(paths)]), err=as_json or err)


def _where(paths: Sequence[Path]) -> Iterator[str]:
    if len(paths) == 1:
        yield f"Wrote {paths[0]}"
        return
    for folder in dict.fromkeys(path.parent for path in paths):
        yield f"Wrote {folder}/\n  {' '.join(path.name for path in paths if path.parent == folder)}"
    if plots := [f"  {path}" for path in paths if path.stem == "utilization"]:
        yield from ["Utilisation plots:", *plots]
    if pages := [path for path in paths if path.suffix == ".html"]:
        yield f"Open {pages[0]} in a browser."


@dataclass
class BundledList(Result):
    """Things that come with cubevec, as a result."""

    kind: str
    items: list[dict[str, Any]]
    sections: Sequence[Section]
    title: str = ""
    subtitle: str = ""

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        return {"schema_version": SCHEMA_VERSION, self.kind: self.items}

    def _document(self) -> Document:
        return Document(self.title or f"Bundled {self.kind}", "", self.sections, self.subtitle)


@dataclass
class Output:
    """How a result is delivered. Making one refuses, before the work, what would fail after it."""

    json: JsonOption = False
    out: Annotated[Path | None, option("--out -o", "Write the report's files here.", "DIR")] = None

    def __post_init__(self) -> None:
        self._check_out()

    def needs_out(self, flag: str, value: object) -> None:
        """Refuse an option that would do nothing without `--out`."""
        if value is not None and self.out is None:
            raise InputError(f"{flag} only affects the files that --out writes; add --out DIR")

    def save(self, result: Result, **options: Any) -> list[Path]:
        """Write its files, if any are asked for."""
        return [] if self.out is None else result.save(self.out, **options)

    def deliver(self, result: Result, **options: Any) -> None:
        """Write and print what was asked for."""
        show(result, self.json, self.save(result, **options))

    def _check_out(self) -> None:
        check_output(self.out)


@dataclass
class PlotOutput(Output):
    """The same for a result with plots."""

    plot_format: Annotated[
        str | None, option("--plot-format", "With --out: png or svg.", show_default="png")
    ] = None

    def __post_init__(self) -> None:
        self.needs_out("--plot-format", self.plot_format)
        check_plot_format(self.plot_format or "png")
        self._check_out()

    def save(self, result: Result, **options: Any) -> list[Path]:
        """Write its files, with the plots in their format."""
        return super().save(result, plot_format=self.plot_format or "png", **options)


@dataclass
class GridOutput(PlotOutput):
    """The same for a study or a sweep."""

    out: Annotated[
        Path | None,
        option("--out -o", "A folder for the tables, plots and reports; or FILE.csv, .jsonl or .json."),
    ] = None
    table_format: Annotated[
        str | None,
        option("--format", "The table's format. Without --out, print the table in it.", "csv|jsonl"),
    ] = None

    def deliver(self, result: Any, **options: Any) -> None:
        """Without `--out`, a `--format` prints the table in place of the report."""
        if self.table_format and self.out is None:
            typer.echo(table_text(result.columns, result.rows, chosen_format(self.table_format)), nl=False)
        else:
            super().deliver(result, table_format=self.table_format)
        if result.reused:
            typer.echo(f"Saved results reused: {result.reused:,}.", err=True)
        if not (self.out or self.json or self.table_format):
            typer.echo("Add --out DIR for the full table, the plots and the report.", err=True)

    def _check_out(self) -> None:
        chosen_format(self.table_format, self.out)
        check_table_output(self.out)
        if self.json and self.table_format and self.out is None:
            raise InputError("--json and --format both print; keep one, or add --out")


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Gives the callback that long work takes. The bar shows on a terminal, once there are several steps."""

    @cache
    def bar() -> Any:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn
        from rich.progress import Progress as Bar

        shown = Bar(
            *Bar.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
        )
        shown.add_task(label)
        return stack.enter_context(shown)

    def report(done: int, total: int) -> None:
        if total > 1 and sys.stderr.isatty():
            bar().update(bar().task_ids[0], completed=done, total=total)

    with ExitStack() as stack:
        yield report
