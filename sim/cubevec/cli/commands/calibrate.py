"""`cubevec calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import (
    EngineOption,
    JsonOption,
    PythonOption,
    RowChanges,
    SeedOption,
    Texts,
    WhereOption,
    Work,
    assigned,
    option,
)
from cubevec.cli.output import progress_bar, show


def command(
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", help="Files or bundled names.")],
    changes: RowChanges,
    work: Work,
    out: Annotated[
        Path | None,
        option("--out -o", "A new chip file; a folder, for several chips; or a chip file in use."),
    ] = None,
    in_place: Annotated[
        bool, option("--in-place", "Rewrite each figure in the chip file that states it.")
    ] = False,
    where: WhereOption = None,
    only: Annotated[Texts, option("--only", "Fit only these: hbm,l2.latency_ns,'*_cycles'.", "KEYS")] = None,
    skip: Annotated[Texts, option("--skip", "Leave these as they are.", "KEYS")] = None,
    sample: Annotated[int, option("--sample", "Fit to this many rows.", min=1)] = 120,
    rounds: Annotated[int, option("--rounds", "Each simulates the sample once a constant.", min=1)] = 2,
    seed: SeedOption = 0,
    python: PythonOption = None,
    engine: EngineOption = "auto",
    json: JsonOption = False,
) -> None:
    """Fit a chip file's constants to measured times, and report the error on shapes held back."""
    with progress_bar("calibrating") as progress:
        result = cubevec.calibrate(
            *tables,
            out=out,
            in_place=in_place,
            where=assigned(where, "--where"),
            only=only or (),
            skip=skip or (),
            sample=sample,
            rounds=rounds,
            seed=seed,
            python=python,
            engine=engine,
            progress=progress,
            **work.keywords(),
            **changes.keywords(),
        )
    show(result, json)
    if result.failures:
        raise typer.Exit(1)
