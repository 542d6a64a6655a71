"""The options of the commands that read tables, and how they print."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

_PIPED_WIDTH = 160

TableChipOption = Annotated[
    str | None,
    typer.Option("--chip", help="The chip of rows that name none; if all name one, it replaces theirs."),
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="COLUMN=A,B", help="Use only the rows with such a value. Repeatable."),
]
TuneOption = Annotated[
    int,
    typer.Option("--tune", min=0, help="In an Ascend profile, search the schedules of this many kernels."),
]
SeedOption = Annotated[int, typer.Option("--seed", help="Picks the sample and the shapes held back.")]


def row_overrides(assignments: list[str] | None, reserved: Iterable[str]) -> dict[str, Any]:
    """`--set` as keyword arguments, none of which may be one of the function's own."""
    from cubevec.errors import InputError
    from cubevec.importers.case_file import parse_assignments

    settings = parse_assignments(assignments or ())
    for key in settings.keys() & set(reserved):
        raise InputError(f"--set {key}: is not a key of every row; see --help for its option")
    return settings


def row_filter(assignments: list[str] | None) -> dict[str, Any]:
    """`--where` as a mapping."""
    from cubevec.importers.case_file import parse_assignments

    return parse_assignments(assignments or (), "--where")


def show(result: Any, view: Callable[[Any], Any], as_json: bool) -> None:
    """Print a result. The status is 1 if some rows could not run."""
    from rich.console import Console

    from cubevec.report.json_text import json_text
    from cubevec.report.terminal import plain_text, render_report

    if as_json:
        typer.echo(json_text(result.to_dict()), nl=False)
    elif (console := Console()).is_terminal:
        console.print(render_report(*view(result)))
    else:
        typer.echo(plain_text(render_report(*view(result)), _PIPED_WIDTH))
    if result.failures:
        raise typer.Exit(1)
