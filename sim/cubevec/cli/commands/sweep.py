"""`cubevec sweep`."""

import re
from typing import Annotated, Any

import typer

import cubevec
from cubevec.cli.options import (
    Changes,
    GridChoices,
    Texts,
    Work,
    assigned,
    option,
)
from cubevec.cli.output import GridOutput, progress_bar

_NAMED = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_OUTER_COMMA = re.compile(r",(?![^(]*\))")


def command(
    changes: Changes,
    grid: GridChoices,
    output: GridOutput,
    work: Work,
    case: Annotated[
        str | None,
        typer.Argument(help="A workload or study, bundled or a file; optional if --set gives everything."),
    ] = None,
    together: Annotated[Texts, option("--together", "These axes move in step.", "KEY,KEY")] = None,
    suite: Annotated[
        Texts, option("--suite", "Each point is a weighted sum of cases. Repeatable.", "CASE=WEIGHT")
    ] = None,
    metric: Annotated[Texts, option("--metric", "One more column and plot. Repeatable.", "NAME=EXPR")] = None,
    baseline: Annotated[Texts, option("--baseline", "Add the speed-up over this.", "KEY=VALUE")] = None,
    crossover: Annotated[
        str | None, option("--crossover", "Where the speed-up crosses 1 along KEY.", "KEY")
    ] = None,
    pareto: Annotated[
        str | None, option("--pareto", "Mark the front of two objectives.", "EXPR,EXPR")
    ] = None,
    where: Annotated[
        Texts, option("--where", "Keep the points that meet this, as in 'time_us < 50'.", "EXPR")
    ] = None,
    tune: Annotated[bool, option("--tune", "Run each point at its best schedule.")] = False,
) -> None:
    """Run a workload over a grid of its own, schedule or chip keys."""
    with progress_bar("simulating") as progress:
        report = cubevec.sweep(
            case,
            together=[keys.split(",") for keys in together or ()],
            suite=dict(map(_weighted, suite or ())),
            metrics=[
                {named[1]: named[2]} if (named := _NAMED.fullmatch(text)) else text for text in metric or ()
            ],
            baseline=assigned(baseline, "--baseline"),
            crossover=crossover,
            pareto=_OUTER_COMMA.split(pareto) if pareto else (),
            where=where or (),
            tune=tune,
            progress=progress,
            **grid.keywords(),
            **work.keywords(),
            **changes.keywords(),
        )
    output.deliver(report)


def _weighted(text: str) -> tuple[str, Any]:
    case, equals, weight = text.rpartition("=")
    return (case, weight) if equals else (text, 1)
