"""`cubevec validate`."""

from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import (
    EngineOption,
    PythonOption,
    RowChanges,
    SeedOption,
    Texts,
    TuneOption,
    WhereOption,
    Work,
    assigned,
    option,
)
from cubevec.cli.output import Output, progress_bar


def command(
    changes: RowChanges,
    work: Work,
    output: Output,
    tables: Annotated[
        Texts, typer.Argument(metavar="[TABLE]...", help="Files or bundled names. Default: the H100 tables.")
    ] = None,
    where: WhereOption = None,
    sample: Annotated[int | None, option("--sample", "Use this many rows of each table.", min=1)] = None,
    held_back: Annotated[
        bool, option("--held-back", "Use only the shapes that calibrate holds back.")
    ] = False,
    seed: SeedOption = 0,
    worst: Annotated[int, option("--worst", "List this many rows of each table and chip.", min=0)] = 5,
    tune: TuneOption = 5,
    python: PythonOption = None,
    engine: EngineOption = "auto",
) -> None:
    """Compare predictions with measured times. Exits with 1 if some rows could not run."""
    with progress_bar("validating") as progress:
        result = cubevec.validate(
            *tables or (),
            where=assigned(where, "--where"),
            sample=sample,
            held_back=held_back,
            seed=seed,
            worst=worst,
            tune=tune,
            python=python,
            engine=engine,
            progress=progress,
            **work.keywords(),
            **changes.keywords(),
        )
    output.deliver(result)
    if result.failures:
        raise typer.Exit(1)
