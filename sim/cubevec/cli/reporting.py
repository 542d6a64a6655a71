"""What `run` and `compare` share: the choice of plot format, and saying where files went."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from cubevec.errors import InputError

PlotFormatOption = Annotated[
    str | None, typer.Option("--plot-format", help="With --out: png or svg.", show_default="png")
]


def needs_out(out: Path | None, options: dict[str, object]) -> None:
    """Refuse options that would do nothing without `--out`."""
    for flag, value in options.items():
        if value is not None and out is None:
            raise InputError(f"{flag} only affects the files that --out writes; add --out DIR")


def say_where(paths: Sequence[Path], as_json: bool) -> None:
    """List the files by folder. Beside JSON, that goes to standard error."""
    by_folder: dict[Path, list[str]] = {}
    for path in paths:
        by_folder.setdefault(path.parent, []).append(path.name)
    lines = [f"Wrote {folder}/\n  {' '.join(names)}" for folder, names in by_folder.items()]
    plots = [f"  {path}" for path in paths if path.stem == "utilization"]
    page = next(path for path in paths if path.suffix == ".html")
    lines += [*["Utilisation plots:", *plots] * bool(plots), f"Open {page} in a browser."]
    typer.echo("\n".join(["", *lines]), err=as_json)
