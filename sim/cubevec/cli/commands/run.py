"""`cubevec run`."""

from typing import Annotated

import typer

from cubevec.cli.options import (
    CaseArgument,
    ChipOption,
    EngineOption,
    JsonOption,
    OutOption,
    SetOption,
    overrides,
)
from cubevec.cli.reporting import PlotFormatOption, needs_out, say_where
from cubevec.errors import InputError

_CORES_HELP = (
    "With --out: keep these cores' instructions in the trace and page, as in 0-3 or cube0,vector0-1."
)
_WINDOW_HELP = "With --out: keep the instructions of this stretch of time."


def command(
    case: CaseArgument = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    engine: EngineOption = "auto",
    json: JsonOption = False,
    out: OutOption = None,
    plot_format: PlotFormatOption = None,
    trace_cores: Annotated[str | None, typer.Option(metavar="CORES", help=_CORES_HELP)] = None,
    window_us: Annotated[str | None, typer.Option(metavar="FROM:TO", help=_WINDOW_HELP)] = None,
) -> None:
    """Simulate one case: its time, where that goes, and what bounds it."""
    from rich.console import Console

    from cubevec.importers.case_file import load_job
    from cubevec.report.json_text import json_text
    from cubevec.report.run_tables import run_heading, run_sections
    from cubevec.report.terminal import render_report
    from cubevec.runner.simulate import simulate

    needs_out(out, {"--plot-format": plot_format, "--trace-cores": trace_cores, "--window-us": window_us})
    window = None if window_us is None else _window(window_us)
    simulation, paths = simulate(load_job(case, overrides(chip, set_)), engine), []
    if out is not None:
        from cubevec.report.run_files import RunFiles

        paths = RunFiles(simulation, trace_cores, window).write(out, plot_format or "png")
    if json:
        typer.echo(json_text(simulation.result.to_dict()), nl=False)
    else:
        title, verdict, subtitle = run_heading(simulation.result)
        Console().print(render_report(title, verdict, run_sections(simulation.result), subtitle))
    if paths:
        say_where(paths, json)


def _window(text: str) -> tuple[float, float]:
    try:
        start, end = text.split(":")
        return float(start or 0), float(end or "inf")
    except ValueError:
        raise InputError(f"--window-us {text}: write it as FROM:TO in microseconds, as in 100:120") from None
