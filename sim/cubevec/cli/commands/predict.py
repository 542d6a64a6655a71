"""`cubevec predict`."""

from pathlib import Path
from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import EngineOption, JsonOption, RowChanges, TuneOption, WorkersOption, option
from cubevec.cli.output import progress_bar, show


def command(
    table: Annotated[
        str,
        typer.Argument(
            help="A CSV of cases; an msprof, torch_npu, CUTLASS or SCALE-Sim CSV; or MxNxK lines."
        ),
    ],
    changes: RowChanges,
    out: Annotated[Path | None, option("--out -o", "Write every row here.", "FILE.csv")] = None,
    tune: TuneOption = 5,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
    json: JsonOption = False,
) -> None:
    """Simulate every row of a table or profile. Exits with 1 if some rows could not run."""
    with progress_bar("predicting") as progress:
        result = cubevec.predict(
            table, out=out, tune=tune, engine=engine, workers=workers, progress=progress, **changes.keywords()
        )
    show(result, json)
    if result.failures:
        raise typer.Exit(1)
