"""`cubevec formats`."""

from pathlib import Path
from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import JsonOption
from cubevec.cli.output import progress_bar, show


def command(
    file: Annotated[Path | None, typer.Argument(help="A .npy or .safetensors file to measure.")] = None,
    tensor: Annotated[str | None, typer.Option(help="Which of the file's tensors.")] = None,
    synthetic: Annotated[
        str | None,
        typer.Option(help="Measure a made-up tensor: gaussian, uniform, laplace, student_t or outliers."),
    ] = None,
    shape: Annotated[str | None, typer.Option(help="Its shape.", show_default="1024x1024")] = None,
    seed: Annotated[int | None, typer.Option(help="Its seed.", show_default="0")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Only these: mxfp4,nvfp4 or '{element: int4, scale: fp16, block_cols: 64}'."),
    ] = None,
    scale_rule: Annotated[str | None, typer.Option(help="For UE8M0 scales: floor or round_up.")] = None,
    json: JsonOption = False,
) -> None:
    """List the number formats, or measure what each does to a tensor."""
    with progress_bar("quantising") as progress:
        result = cubevec.formats(
            file,
            tensor=tensor,
            synthetic=synthetic,
            shape=shape,
            seed=seed,
            only=only or (),
            scale_rule=scale_rule,
            progress=progress,
        )
    show(result, json)
