"""`cubevec validate`."""

from typing import Annotated

import typer

from cubevec.cli.options import EngineOption, JsonOption, OutOption, SetOption
from cubevec.cli.progress import progress_bar
from cubevec.cli.table_options import (
    SeedOption,
    TableChipOption,
    TuneOption,
    WhereOption,
    row_filter,
    row_overrides,
    show,
)
from cubevec.cli.work_options import WorkersOption


def command(
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TABLE]...", help="Files or bundled names. Default: the H100 tables."),
    ] = None,
    out: OutOption = None,
    chip: TableChipOption = None,
    set_: SetOption = None,
    where: WhereOption = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Use this many rows of each table.")] = None,
    held_back: Annotated[
        bool, typer.Option("--held-back", help="Use only the shapes that calibrate holds back.")
    ] = False,
    seed: SeedOption = 0,
    worst: Annotated[int, typer.Option(min=0, help="List this many rows of each table and chip.")] = 5,
    tune: TuneOption = 5,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
    json: JsonOption = False,
) -> None:
    """Compare predictions with measured times. Exits with 1 if some rows could not run."""
    from cubevec.api.validate import validate
    from cubevec.report.measured.views import validation_view

    with progress_bar("validating") as progress:
        result = validate(
            *tables or (),
            out=out,
            chip=chip,
            where=row_filter(where),
            sample=sample,
            held_back=held_back,
            seed=seed,
            worst=worst,
            tune=tune,
            engine=engine,
            workers=workers,
            progress=progress,
            **row_overrides(set_, validate.__annotations__),
        )
    show(result, validation_view, json)
