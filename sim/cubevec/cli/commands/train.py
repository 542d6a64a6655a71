"""`cubevec train`."""

from dataclasses import asdict, dataclass
from typing import Annotated

import cubevec
from cubevec.cli.options import Changes, ModelArgument, Number, Work, option, size
from cubevec.cli.output import PlotOutput, progress_bar


@dataclass
class TrainingFlags:
    """Those of a training run that have a flag."""

    chips: Annotated[Number, size("--chips", "All the chips. Default: 8.")] = None
    seq_len: Annotated[Number, size("--seq-len", "Tokens of a sequence. Default: 4096.")] = None
    global_batch: Annotated[
        Number, size("--global-batch", "Sequences in a step. Default: 4 micro-batches a chip.")
    ] = None
    micro_batch: Annotated[Number, size("--micro-batch", "Sequences in one forward pass. Default: 1.")] = None
    tp: Annotated[Number, size("--tp", "Chips that split the weights and heads.")] = None
    pp: Annotated[Number, size("--pp", "Stages of a pipeline, which split the layers.")] = None
    vp: Annotated[Number, size("--vp", "Virtual stages on each chip, for an interleaved pipeline.")] = None
    cp: Annotated[Number, size("--cp", "Chips that split each sequence.")] = None
    ep: Annotated[Number, size("--ep", "Chips that split the experts.")] = None
    zero: Annotated[
        Number,
        size(
            "--zero", "What copies share out: 0 nothing, 1 (default) the optimiser, 2 gradients, 3 weights."
        ),
    ] = None
    recompute: Annotated[
        str | None, option("--recompute", "none, the default; selective or full.", "WHAT")
    ] = None
    precision: Annotated[str | None, option("--precision", "bf16, the default, or fp8.", "TYPE")] = None


def command(
    model: ModelArgument,
    changes: Changes,
    keys: TrainingFlags,
    output: PlotOutput,
    work: Work,
    search: Annotated[
        bool, option("--search", "Choose the fastest layout that fits. Stated keys stay.")
    ] = False,
) -> None:
    """Simulate one training step on many chips: its time, its MFU and its memory.

    --set also takes gradient_dtype=fp8, overlap=false, tp_overlap=false and sequence_parallel=false.
    """
    with progress_bar("ops") as progress:
        settings = changes.keywords(**asdict(keys)) | work.keywords()
        result = cubevec.train(model, search=search, progress=progress, **settings)
    output.deliver(result)
