"""`cubevec compare`."""

from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import Changes, EngineOption, Texts, option, varied
from cubevec.cli.output import PlotOutput, progress_bar, show

_CASES_HELP = "Workloads, bundled or files, or stored result.json files. The first is the baseline."
_VARY_HELP = "Run each with each value of a list or range. Repeatable; `chip` and chip.KEY can vary too."


def command(
    changes: Changes,
    output: PlotOutput,
    cases: Annotated[Texts, typer.Argument(metavar="[CASE]...", help=_CASES_HELP)] = None,
    vary: Annotated[Texts, option("--vary", _VARY_HELP, "KEY=A,B")] = None,
    engine: EngineOption = "auto",
) -> None:
    """Show a few workloads or variants side by side, and say why they differ."""
    with progress_bar("simulating") as progress:
        report = cubevec.compare(
            *cases or (), vary=varied(vary), engine=engine, progress=progress, **changes.keywords()
        )
    with progress_bar("drawing") as progress:
        paths = output.save(report, progress=progress)
    show(report, output.json, paths)
