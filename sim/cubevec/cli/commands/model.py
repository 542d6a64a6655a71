"""`cubevec model`."""

from typing import Annotated

import typer

from cubevec.cli.options import ChipOption, EngineOption, JsonOption, OutOption, overrides
from cubevec.cli.reporting import PlotFormatOption, needs_out, say_where
from cubevec.cli.work_options import WorkersOption


def _size(flag: str, words: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, metavar="N", help=words)
    return option


def command(
    config: Annotated[
        str, typer.Argument(help="A config.json, its folder, a hub name, a description or a bundled model.")
    ],
    chip: ChipOption = None,
    batch: Annotated[int | None, _size("--batch", "Sequences over all chips. Default: 1.")] = None,
    q_len: Annotated[int | None, _size("--q-len", "New tokens of each; 1, the default, is decode.")] = None,
    kv_len: Annotated[
        int | None,
        _size("--kv-len", "Tokens of each, new ones included. Default: q-len, or 1024 for decode."),
    ] = None,
    output_len: Annotated[
        int | None, _size("--output-len", "After a prefill, also time the decoding of N tokens.")
    ] = None,
    tp: Annotated[int | None, _size("--tp", "Chips that split the weights and heads.")] = None,
    dp: Annotated[int | None, _size("--dp", "Groups of tp chips that split the batch.")] = None,
    ep: Annotated[int | None, _size("--ep", "Chips, of the tp x dp, that split the experts.")] = None,
    chunks: Annotated[
        int | None, _size("--chunks", "Overlap each all-reduce with its matmul, in N bands.")
    ] = None,
    fuse: Annotated[
        bool, typer.Option("--fuse", help="Fuse adds, SwiGLU and quantisation into other ops.")
    ] = False,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A number format (w_dtype=w4a8, experts=mxfp4, kv_dtype=fp8), routing, a schedule key or chip.KEY.",
        ),
    ] = None,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
    json: JsonOption = False,
    out: OutOption = None,
    plot_format: PlotFormatOption = None,
) -> None:
    """Simulate a prefill or decode step of a whole language model."""
    from rich.console import Console

    from cubevec.api.model import model
    from cubevec.cli.progress import progress_bar
    from cubevec.importers.models.job import check_model_keys
    from cubevec.report.json_text import json_text
    from cubevec.report.model_report import model_summary
    from cubevec.report.terminal import render_report

    needs_out(out, {"--plot-format": plot_format})
    flags = {"batch": batch, "q_len": q_len, "kv_len": kv_len, "output_len": output_len}
    flags |= {"tp": tp, "dp": dp, "ep": ep, "chunks": chunks}
    settings = overrides(chip, set_)
    settings |= {key: size for key, size in flags.items() if size is not None}
    check_model_keys(settings)
    if fuse:
        settings["fuse"] = True
    with progress_bar("ops") as progress:
        result = model(config, engine=engine, workers=workers, progress=progress, **settings)
    paths = [] if out is None else result.save(out, plot_format=plot_format or "png")
    if json:
        typer.echo(json_text(result.to_dict()), nl=False)
        for warning in result.warnings:
            typer.echo(f"warning: {warning}", err=True)
    else:
        Console().print(render_report(*model_summary(result)))
    if paths:
        say_where(paths, json)
