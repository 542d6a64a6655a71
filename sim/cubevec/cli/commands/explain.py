"""`cubevec explain`."""

from typing import Annotated

import typer

from cubevec.cli.options import CaseArgument, ChipOption, JsonOption, OutOption, SetOption, overrides
from cubevec.cli.work_options import NoStoreOption, SchedulerOption, StoreOption, WorkersOption, store_choice


def command(
    case: CaseArgument = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    factor: Annotated[float, typer.Option(help="How much each figure of the chip is improved.")] = 2,
    out: OutOption = None,
    json: JsonOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = None,
    no_store: NoStoreOption = False,
) -> None:
    """Rank the hardware changes and nearby schedules that would make a case faster."""
    from rich.console import Console

    from cubevec.api.explain import explain
    from cubevec.cli.progress import progress_bar
    from cubevec.report.files import check_writable
    from cubevec.report.json_text import json_text
    from cubevec.report.terminal import render_report

    if out is not None:
        check_writable(out)
    settings = overrides(chip, set_)
    with progress_bar("simulating") as progress:
        result = explain(
            case,
            factor=factor,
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
    Console().print(render_report(*result.report()))
    for path in written:
        typer.echo(f"wrote {path}")
