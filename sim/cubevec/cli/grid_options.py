"""What `study` and `sweep` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cubevec.cli.reporting import needs_out, say_where
from cubevec.errors import InputError

if TYPE_CHECKING:
    from cubevec.api.study import StudyReport

VaryOption = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        metavar="KEY=VALUES",
        help="An axis: a list (a,b) or a range (1..8, 0..2:0.5, 1..4096:x2). Repeatable.",
    ),
]
SectionOption = Annotated[
    list[str] | None,
    typer.Option("--section", metavar="NAME", help="Only this section of a study. Repeatable."),
]
GridOutOption = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", help="A folder for the tables, plots and reports; or FILE.csv, .jsonl or .json."
    ),
]
FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format", metavar="csv|jsonl", help="The table's format. Without --out, print the table in it."
    ),
]


def varied(assignments: list[str] | None) -> dict[str, str]:
    """`--vary` as the `vary` argument."""
    axes: dict[str, str] = {}
    for assignment in assignments or ():
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError(f"--vary {assignment}: write it as key=a,b,c or key=1..64:x2")
        if key in axes:
            raise InputError(f"--vary {key}: is given twice; list all its values in one")
        axes[key] = values
    return axes


def as_keywords(settings: dict[str, Any], function: Any) -> dict[str, Any]:
    """`--set` as keyword arguments. One that is named like an option would pass for that option."""
    import inspect

    for key in settings.keys() & inspect.signature(function).parameters.keys() - {"chip", "name"}:
        raise InputError(f"--set {key}: is not a case, schedule or chip key; see --help for the option")
    return settings


def check_output(out: Path | None, table_format: str | None, plot_format: str | None, json: bool) -> None:
    """Refuse before the work what would fail after it."""
    from cubevec.report.files import check_writable
    from cubevec.report.study.files import chosen_format, names_a_file

    needs_out(out, {"--plot-format": plot_format})
    chosen_format(table_format, out)
    if out is not None and not (names_a_file(out) and out.exists()):
        check_writable(out.parent if names_a_file(out) else out)
    if json and table_format and out is None:
        raise InputError("--json and --format both print; keep one, or add --out")
    if plot_format:
        from cubevec.report.style import check_plot_format

        check_plot_format(plot_format)


def deliver(
    report: "StudyReport", out: Path | None, table_format: str | None, plot_format: str | None, json: bool
) -> None:
    """Write and print what was asked for."""
    from rich.console import Console

    from cubevec.analysis.words import counted
    from cubevec.report.json_text import json_text
    from cubevec.report.study.files import chosen_format, table_text
    from cubevec.report.terminal import render_report

    paths = (
        [] if out is None else report.save(out, table_format=table_format, plot_format=plot_format or "png")
    )
    if json:
        typer.echo(json_text(report.to_dict()), nl=False)
    elif table_format and out is None:
        typer.echo(table_text(report.columns, report.rows, chosen_format(table_format)), nl=False)
    else:
        Console().print(render_report(report.title, "", report._contents(with_plots=False)))
    if report.reused:
        typer.echo(f"Reused {counted(report.reused, 'saved result')}.", err=True)
    if len(paths) == 1:
        typer.echo(f"Wrote {paths[0]}", err=json)
    elif paths:
        say_where(paths, json)
    elif not json and not table_format:
        typer.echo("Add --out DIR for the full table, the plots and the report.", err=True)
