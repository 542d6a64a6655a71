"""The options of commands that do long work."""

from pathlib import Path
from typing import Annotated

import typer

WorkersOption = Annotated[
    int | None, typer.Option("--workers", "-j", metavar="N", help="Processes to use. Default: one a core.")
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
]
StoreOption = Annotated[
    Path | None,
    typer.Option("--store", metavar="DIR", help="Keep finished points here. Default: the user's cache."),
]
NoStoreOption = Annotated[bool, typer.Option("--no-store", help="Neither save nor reuse finished points.")]


def store_choice(store: Path | None, no_store: bool) -> Path | bool:
    """`--store` and `--no-store` as the `store` argument."""
    return False if no_store else store or True
