"""`cubevec predict`."""

from pathlib import Path
from typing import Annotated

import typer

from cubevec.cli.options import EngineOption, JsonOption, SetOption
from cubevec.cli.progress import progress_bar
from cubevec.cli.table_options import TableChipOption, TuneOption, row_overrides, show
from cubevec.cli.work_options import WorkersOption


def command(
    table: Annotated[
        str,
        typer.Argument(
            help="A CSV of cases; an msprof, torch_npu, CUTLASS or SCALE-Sim CSV; or MxNxK lines."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE.csv", help="Write every row here.")
    ] = None,
    chip: TableChipOption = None,
    set_: SetOption = None,
    tune: TuneOption = 5,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
    json: JsonOption = False,
) -> None:
    """Simulate every row of a table or profile. Exits with 1 if some rows could not run."""
    from cubevec.api.predict import predict
    from cubevec.report.measured.views import prediction_view

    settings = row_overrides(set_, predict.__annotations__)
    with progress_bar("predicting") as progress:
        result = predict(
            table,
            out=out,
            chip=chip,
            tune=tune,
            engine=engine,
            workers=workers,
            progress=progress,
            **settings,
        )
    show(result, prediction_view, json)
