"""`cubevec compare`."""

from typing import Annotated

import typer

from cubevec.cli.grid_options import varied
from cubevec.cli.options import ChipOption, EngineOption, JsonOption, OutOption, SetOption, overrides
from cubevec.cli.progress import progress_bar
from cubevec.cli.reporting import PlotFormatOption, needs_out, say_where

_CASES_HELP = "Case files, bundled workloads or stored result.json files. The first is the baseline."
_VARY_HELP = "Run each case with each value of a list or range. Repeatable; `chip` and chip.KEY can vary too."


def command(
    cases: Annotated[list[str] | None, typer.Argument(metavar="[CASE]...", help=_CASES_HELP)] = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help=_VARY_HELP)] = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    engine: EngineOption = "auto",
    json: JsonOption = False,
    out: OutOption = None,
    plot_format: PlotFormatOption = None,
) -> None:
    """Show a few cases or variants side by side, and say why they differ."""
    from rich.console import Console

    from cubevec.api.compare import compare_cases
    from cubevec.report.files import check_writable
    from cubevec.report.json_text import json_text
    from cubevec.report.run_tables import comparison_sections, comparison_title
    from cubevec.report.terminal import render_report

    needs_out(out, {"--plot-format": plot_format})
    if out is not None:
        check_writable(out)
    with progress_bar("simulating") as progress:
        report = compare_cases(cases or [], varied(vary), overrides(chip, set_), engine, progress)
    paths = []
    if out is not None:
        with progress_bar("drawing") as progress:
            paths = report.save(out, plot_format=plot_format or "png", progress=progress)
    if json:
        typer.echo(json_text(report.to_dict()), nl=False)
    else:
        Console().print(render_report(comparison_title(report), report.verdict, comparison_sections(report)))
    if paths:
        say_where(paths, json)
