"""`cubevec tune`."""

from pathlib import Path
from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import CaseArgument, Changes, JsonOption, Texts, Work, option, varied
from cubevec.cli.output import progress_bar, show
from cubevec.errors import InputError
from cubevec.report.files import check_output


def command(
    changes: Changes,
    work: Work,
    case: CaseArgument = None,
    vary: Annotated[
        Texts, option("--vary", "Search only these: tile_n=64,128 or stages=2..6. Repeatable.", "KEY=VALUES")
    ] = None,
    space: Annotated[Path | None, option("--space", "Search only this file's schedules.", "FILE")] = None,
    batch_sizes: Annotated[
        str | None,
        option("--batch-sizes", "Tune at each m, tokens or batch: 1,16,64 or 1..256:x4.", "VALUES"),
    ] = None,
    top: Annotated[int, option("--top", "How many candidates to list.", "N")] = 10,
    exhaustive: Annotated[bool, option("--exhaustive", "Simulate every legal schedule.")] = False,
    emit: Annotated[
        str | None, option("--emit", "Print the candidates for triton, vllm or catlass.", "FORM")
    ] = None,
    out: Annotated[
        Path | None, option("--out -o", "Write best.yaml and the rest here; or name a .yaml file.", "DIR")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Find the fastest schedules of a case, or of a step's costliest ops. Stated schedule keys are held fixed."""
    from cubevec.report.views.tune import names_a_case_file

    if vary and space:
        raise InputError("--vary and --space each give the whole search space; use one of them")
    check_output(out, is_folder=not (out and names_a_case_file(out)))
    with progress_bar("tuning") as progress:
        result = cubevec.tune(
            case,
            space=varied(vary) if vary else space,
            batch_sizes=batch_sizes,
            top=top,
            exhaustive=exhaustive,
            emit=emit,
            progress=progress,
            **work.keywords(),
            **changes.keywords(),
        )
    show(result, json, result.save(out) if out else (), err=emit is not None)
    if not json:
        typer.echo(result.emitted or "", nl=False)
