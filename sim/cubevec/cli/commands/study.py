"""`cubevec study`."""

from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import Changes, GridChoices, Work
from cubevec.cli.output import BundledList, GridOutput, progress_bar, show
from cubevec.report.document import Section, TextTable


def command(
    changes: Changes,
    grid: GridChoices,
    output: GridOutput,
    work: Work,
    name: Annotated[
        str | None, typer.Argument(help="A bundled study or a file. Without it, list them.")
    ] = None,
) -> None:
    """Run a study file: its tables, plots and report."""
    if name is None:
        from cubevec.api.study import bundled_studies

        rows = list(bundled_studies().items())
        items = [{"name": name, "description": description} for name, description in rows]
        show(
            BundledList("studies", items, [Section("", [TextTable(("study", "shows"), rows, (0, 1))])]),
            output.json,
        )
        return
    with progress_bar("simulating") as progress:
        report = cubevec.study(
            name, progress=progress, **grid.keywords(), **work.keywords(), **changes.keywords()
        )
    output.deliver(report)
