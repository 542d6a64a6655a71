"""`cubevec formats`."""

import json
from pathlib import Path
from typing import Annotated

import typer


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
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """List the number formats, or measure what each does to a tensor."""
    from rich.console import Console
    from rich.progress import Progress

    from cubevec.api.formats import formats
    from cubevec.report.format_table import render_formats

    stderr = Console(stderr=True)
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("quantising", total=None)
        result = formats(
            file,
            tensor=tensor,
            synthetic=synthetic,
            shape=shape,
            seed=seed,
            only=only or (),
            scale_rule=scale_rule,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    if as_json:
        typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        Console().print(render_formats(result))
