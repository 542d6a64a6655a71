"""`cubevec predict`."""

import sys
from dataclasses import replace
from json import JSONEncoder
from pathlib import Path
from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import EngineOption, JsonOption, PythonOption, RowChanges, TuneOption, Work, option
from cubevec.cli.output import progress_bar, show
from cubevec.result import public_fields


def command(
    table: Annotated[
        str,
        typer.Argument(
            help="A CSV or .xlsx of cases; an msprof, torch_npu, CUTLASS or SCALE-Sim CSV; or MxNxK lines."
        ),
    ],
    changes: RowChanges,
    work: Work,
    out: Annotated[Path | None, option("--out -o", "Write every row here.", "FILE.csv")] = None,
    tune: TuneOption = 5,
    python: PythonOption = None,
    engine: EngineOption = "auto",
    json: JsonOption = False,
) -> None:
    """Simulate every row of a table or profile. Exits with 1 if some rows could not run."""
    with progress_bar("predicting") as progress:
        result = cubevec.predict(
            table,
            out=out,
            tune=tune,
            python=python,
            engine=engine,
            progress=progress,
            **work.keywords(),
            **changes.keywords(),
        )
    if json:
        _print_json(result)
    else:
        show(result, as_json=False)
    if result.failures:
        raise typer.Exit(1)


def _print_json(result: "cubevec.PredictResult") -> None:
    """A row at a time: a long profile's document would not fit in memory."""
    document = replace(result, rows=()).to_dict() | {"rows": result.rows}
    sys.stdout.writelines(JSONEncoder(indent=2, allow_nan=False, default=public_fields).iterencode(document))
    sys.stdout.write("\n")
