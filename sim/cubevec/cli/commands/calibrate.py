"""`cubevec calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from cubevec.cli.options import EngineOption, JsonOption, SetOption
from cubevec.cli.progress import progress_bar
from cubevec.cli.table_options import (
    SeedOption,
    TableChipOption,
    WhereOption,
    row_filter,
    row_overrides,
    show,
)
from cubevec.cli.work_options import WorkersOption


def command(
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", help="Files or bundled names.")],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="A new chip file; a folder, for several chips; or a chip file in use."
        ),
    ] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Rewrite each figure in the chip file that states it.")
    ] = False,
    chip: TableChipOption = None,
    set_: SetOption = None,
    where: WhereOption = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="KEYS", help="Fit only these: hbm,l2.latency_ns,'*_cycles'.")
    ] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="KEYS", help="Leave these as they are.")] = None,
    sample: Annotated[int, typer.Option(min=1, help="Fit to this many rows.")] = 120,
    rounds: Annotated[int, typer.Option(min=1, help="Each simulates the sample once a constant.")] = 2,
    seed: SeedOption = 0,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
    json: JsonOption = False,
) -> None:
    """Fit a chip file's constants to measured times, and report the error on shapes held back."""
    from cubevec.api.calibrate import calibrate
    from cubevec.report.measured.views import calibration_view

    with progress_bar("calibrating") as progress:
        result = calibrate(
            *tables,
            out=out,
            in_place=in_place,
            chip=chip,
            where=row_filter(where),
            only=only or (),
            skip=skip or (),
            sample=sample,
            rounds=rounds,
            seed=seed,
            engine=engine,
            workers=workers,
            progress=progress,
            **row_overrides(set_, calibrate.__annotations__),
        )
    show(result, calibration_view, json)
