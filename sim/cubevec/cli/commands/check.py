"""`cubevec check`."""

from typing import Annotated

import typer

from cubevec.cli.options import CaseArgument, ChipOption, JsonOption, SetOption, overrides


def command(
    case: CaseArgument = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    seed: Annotated[int, typer.Option(help="Of the made-up operands.")] = 0,
    json: JsonOption = False,
) -> None:
    """Execute a schedule on real numbers, and look for races. Exits 1 on a fault."""
    from cubevec.cli.progress import progress_bar
    from cubevec.importers.case_file import load_job
    from cubevec.report.check_text import check_text
    from cubevec.report.json_text import json_text
    from cubevec.studies.check import check_job

    job = load_job(case, overrides(chip, set_))
    with progress_bar("blocks") as progress:
        result = check_job(job, seed, progress)
    typer.echo(json_text(result.to_dict()) if json else check_text(result), nl=False)
    if not result.passed:
        raise typer.Exit(1)
