"""`cubevec tune`."""

from pathlib import Path
from typing import Annotated

import typer

from cubevec.cli.grid_options import varied
from cubevec.cli.options import CaseArgument, ChipOption, JsonOption, SetOption, overrides
from cubevec.cli.work_options import NoStoreOption, SchedulerOption, StoreOption, WorkersOption, store_choice
from cubevec.errors import InputError


def command(
    case: CaseArgument = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES", help="Search only these: tile_n=64,128 or stages=2..6. Repeatable."
        ),
    ] = None,
    space: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search only this file's schedules.")
    ] = None,
    batch_sizes: Annotated[
        str | None,
        typer.Option(metavar="VALUES", help="Tune at each m, tokens or batch: 1,16,64 or 1..256:x4."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many candidates to list.")] = 10,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Simulate every legal schedule.")] = False,
    emit: Annotated[
        str | None, typer.Option(metavar="FORM", help="Print the candidates for triton, vllm or catlass.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="DIR", help="Write best.yaml and the rest here; or name a .yaml file."
        ),
    ] = None,
    json: JsonOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = None,
    no_store: NoStoreOption = False,
) -> None:
    """Find the fastest schedules of a case. Schedule keys that it states are held fixed."""
    from rich.console import Console

    from cubevec.api.tune import names_a_case_file, tune
    from cubevec.cli.progress import progress_bar
    from cubevec.report.files import check_writable
    from cubevec.report.json_text import json_text
    from cubevec.report.terminal import render_report

    if vary and space:
        raise InputError("--vary and --space each give the whole search space; use one of them")
    if out is not None and not (names_a_case_file(out) and out.exists()):
        check_writable(out.parent if names_a_case_file(out) else out)
    settings = overrides(chip, set_)
    with progress_bar("tuning") as progress:
        result = tune(
            case,
            space=varied(vary) if vary else space,
            batch_sizes=batch_sizes,
            top=top,
            exhaustive=exhaustive,
            emit=emit,
            workers=workers,
            scheduler=scheduler,
            store=store_choice(store, no_store),
            progress=progress,
            chip=settings.pop("chip", None),
            schedule=settings,  # as one argument, so that no key is taken for an option
        )
    written = result.save(out) if out else []
    if json:
        typer.echo(json_text(result.to_dict()), nl=False)
        return
    Console(stderr=emit is not None).print(render_report(*result.report()))
    typer.echo(result.emitted or "", nl=False)
    for path in written:
        typer.echo(f"wrote {path}", err=emit is not None)
