"""`cubevec model`."""

from typing import Annotated, Any

import typer

import cubevec
from cubevec.cli.options import Changes, EngineOption, WorkersOption, option
from cubevec.cli.output import PlotOutput, progress_bar


def _size(flag: str, text: str) -> Any:
    return option(flag, text, "N")


def command(
    config: Annotated[
        str, typer.Argument(help="A config.json, its folder, a hub name, a description or a bundled model.")
    ],
    changes: Changes,
    output: PlotOutput,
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
    fuse: Annotated[bool, option("--fuse", "Fuse adds, SwiGLU and quantisation into other ops.")] = False,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
) -> None:
    """Simulate a prefill or decode step of a whole language model.

    --set also takes number formats (w_dtype=w4a8, experts=mxfp4, kv_dtype=fp8) and routing.
    """
    sizes = {"batch": batch, "q_len": q_len, "kv_len": kv_len, "output_len": output_len}
    settings = changes.keywords(**sizes, tp=tp, dp=dp, ep=ep, chunks=chunks, fuse=fuse or None)
    with progress_bar("ops") as progress:
        result = cubevec.model(config, engine=engine, workers=workers, progress=progress, **settings)
    output.deliver(result)
