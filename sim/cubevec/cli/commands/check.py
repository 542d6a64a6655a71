"""`cubevec check`."""

from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import CaseArgument, Changes, JsonOption, option
from cubevec.cli.output import progress_bar, show


def command(
    changes: Changes,
    case: CaseArgument = None,
    seed: Annotated[int, option("--seed", "Of the made-up operands.")] = 0,
    json: JsonOption = False,
) -> None:
    """Execute a schedule on real numbers, and look for races. Exits 1 on a fault."""
    with progress_bar("blocks") as progress:
        result = cubevec.check(case, data_seed=seed, progress=progress, **changes.keywords())
    show(result, json)
    if not result.passed:
        raise typer.Exit(1)
