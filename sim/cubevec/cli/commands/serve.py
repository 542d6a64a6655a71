"""`cubevec serve`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import cubevec
from cubevec.cli.options import Changes, ModelArgument, Number, Work, option, size
from cubevec.cli.output import PlotOutput, progress_bar

_Figure = float | None


@dataclass
class DeploymentFlags:
    """Those of a deployment that have a flag."""

    server: Annotated[
        str | None, option("--server", "vllm, the default; sglang, trtllm or a file.", "NAME")
    ] = None
    tp: Annotated[Number, size("--tp", "Chips that split the weights and heads.")] = None
    dp: Annotated[Number, size("--dp", "Groups of tp x pp chips that split the requests.")] = None
    ep: Annotated[Number, size("--ep", "Chips, of the tp x dp, that split the experts.")] = None
    pp: Annotated[Number, size("--pp", "Stages of a pipeline, which split the layers.")] = None
    prefill_dp: Annotated[Number, size("--prefill-dp", "Read prompts on a separate pool of N groups.")] = None
    prefill_tp: Annotated[Number, size("--prefill-tp", "That pool's tp. Default: --tp.")] = None
    prefill_ep: Annotated[
        Number, size("--prefill-ep", "That pool's ep. Default: --ep, within its chips.")
    ] = None
    input_len: Annotated[Number, size("--input-len", "Tokens of a prompt. Default: 1024.")] = None
    output_len: Annotated[Number, size("--output-len", "Tokens of an answer. Default: 1024.")] = None
    concurrency: Annotated[
        Number, size("--concurrency", "Clients that each wait for their answer. Default: 32.")
    ] = None
    requests_per_s: Annotated[
        _Figure, option("--rate", "Or requests a second, which arrive at random.", "R")
    ] = None
    requests_file: Annotated[
        Path | None, option("--requests-file", "Or a table with input_len, output_len and arrival_s.", "FILE")
    ] = None
    prefix_hit_share: Annotated[
        _Figure, option("--prefix-hit-share", "The share of each prompt that is already cached.", "SHARE")
    ] = None
    draft_tokens: Annotated[Number, size("--draft-tokens", "Tokens drafted for each step to check.")] = None
    acceptance: Annotated[
        _Figure, option("--acceptance", "The chance that each of those is accepted.", "SHARE")
    ] = None
    chips: Annotated[
        Number, size("--chips", "With --search: the most chips. Default: a node of up to 8.")
    ] = None
    max_time_to_first_token_ms: Annotated[
        _Figure, option("--max-ttft-ms", "A limit on the mean time to the first token.", "MS")
    ] = None
    max_time_per_output_token_ms: Annotated[
        _Figure, option("--max-tpot-ms", "A limit on the mean time for each later token.", "MS")
    ] = None


def command(
    model: ModelArgument,
    changes: Changes,
    keys: DeploymentFlags,
    output: PlotOutput,
    work: Work,
    search: Annotated[
        bool, option("--search", "Choose the layout and the concurrency, within the limits.")
    ] = False,
) -> None:
    """Simulate a server under a load: its latencies, its throughput and its cache.

    --set also takes number formats (w_dtype=fp8, kv_dtype=fp8) and the server's own keys (server.max_step_tokens=2048).
    """
    with progress_bar("ops") as progress:
        settings = changes.keywords(**asdict(keys)) | work.keywords()
        result = cubevec.serve(model, search=search, progress=progress, **settings)
    output.deliver(result)
