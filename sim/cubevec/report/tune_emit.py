"""Tuned schedules in the forms that real kernels take: Triton configs, vLLM's JSON and CATLASS types."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel

from cubevec.importers.case_file import load_job
from cubevec.report.json_text import json_text
from cubevec.studies.tune.catlass_rules import CatlassRules
from cubevec.studies.tune.result import Candidate, Tuning

FILE_NAMES = {"triton": "triton_configs.py", "vllm": "vllm_fused_moe.json", "catlass": "catlass_tiles.hpp"}

_ALL_ROWS = 65_536  # a band taller than any grid walks down whole columns
_IN_CATLASS_TYPES = (
    *("style", "tile_m", "tile_n", "tile_k", "l0_m", "l0_n", "l0_k", "stages", "l0_stages", "accumulators"),
    *("order", "band", "preload", "shuffle_k", "unit_flag"),
)


def emitted_text(target: str, tunings: Sequence[Tuning]) -> str:
    """The text of the target's file."""
    searches = [
        replace(op, title=op.case["name"], batch_size=tuning.batch_size)
        if tuning.ops
        else replace(op, title="")
        for tuning in tunings
        for op in tuning.ops or (tuning,)
    ]
    return {"triton": _triton, "vllm": _vllm, "catlass": _catlass}[target](searches)


def _by_rank(tunings: Sequence[Tuning]) -> list[tuple[Tuning, Candidate]]:
    """Every batch size's best, then every second best, and so on."""
    ranks = range(max(len(tuning.candidates) for tuning in tunings))
    return [
        (tuning, one) for rank in ranks for tuning in tunings for one in tuning.candidates[rank : rank + 1]
    ]


def _remark(tuning: Tuning, candidate: Candidate) -> str:
    batch = "" if tuning.batch_size is None else f" at batch size {tuning.batch_size}"
    pipeline: str = candidate.schedule["pipeline"]
    op = f" for {json.dumps(tuning.title)}" if tuning.title else ""  # quoted, so that it stays in the comment
    remark = f"{candidate.time_us:.1f} us{op}{batch}"
    return remark if pipeline == "native" else f"{remark}, pipeline {pipeline}"


def _band(schedule: dict[str, Any]) -> int:
    return {"row": 1, "column": _ALL_ROWS}.get(schedule["order"]) or int(schedule["band"])


def _triton_sizes(schedule: dict[str, Any]) -> dict[str, int]:
    sizes = {f"BLOCK_SIZE_{axis.upper()}": schedule[f"tile_{axis}"] for axis in "mnk"}
    return sizes | {"GROUP_SIZE_M": _band(schedule)}


def _triton(tunings: Sequence[Tuning]) -> str:
    ranked = _by_rank(tunings)
    splits = any(candidate.schedule["split_k"] > 1 for _, candidate in ranked)
    remarks: dict[str, str] = {}
    for tuning, candidate in ranked:
        s = candidate.schedule
        sizes = json.dumps(_triton_sizes(s) | ({"SPLIT_K": s["split_k"]} if splits else {}))
        config = f"triton.Config({sizes}, num_stages={s['stages']}, num_warps={s['warps']})"
        remarks.setdefault(config, _remark(tuning, candidate))
    lines = "".join(f"    {config},  # {remark}\n" for config, remark in remarks.items())
    heading = "# For @triton.autotune(configs=configs, ...). Times are simulated."
    return f"{heading}\nimport triton\n\nconfigs = [\n{lines}]\n"


def _vllm(tunings: Sequence[Tuning]) -> str:
    configs = {}
    for tuning in sorted(tunings, key=lambda tuning: tuning.case["tokens"]):
        s = tuning.best.schedule
        configs[str(tuning.case["tokens"])] = _triton_sizes(s) | {
            "SPLIT_K": 1,  # the GPTQ and AWQ kernel has no default for it
            "num_warps": s["warps"],
            "num_stages": s["stages"],
        }
    return json_text(configs)


def _catlass(tunings: Sequence[Tuning]) -> str:
    remarks: dict[str, str] = {}
    for tuning, candidate in _by_rank(tunings):
        lines = _catlass_types(CatlassRules(load_job(tuning.best_case(), {})), candidate.schedule)
        lines += _catlass_constants(candidate.schedule)
        remarks.setdefault("".join(f"    {line}\n" for line in lines), _remark(tuning, candidate))
    structs = [
        f"struct Candidate{rank} {{  // {remark}\n{types}}};\n"
        for rank, (types, remark) in enumerate(remarks.items(), start=1)
    ]
    return "\n".join(
        ["// Include after CATLASS, inside `using namespace Catlass`. Times are simulated.\n", *structs]
    )


def _catlass_types(rules: CatlassRules, s: dict[str, Any]) -> list[str]:
    def shape(prefix: str) -> str:
        sides = [str(s[f"{prefix}_{axis}"]) for axis in "mnk"]
        if rules.uses_tla:
            return f"tla::Shape<{', '.join(f'tla::Int<{side}>' for side in sides)}>"
        return f"GemmShape<{', '.join(sides)}>"

    offset = 1 if s["order"] in ("row", "column") else s["band"]
    direction = int(s["order"] in ("column", "swizzle_n"))
    split = "Streamk" if s.get("stream_k") else "Splitk" if s["split_k"] > 1 else ""
    return [
        f"using ArchTag = Arch::{'Ascend950' if rules.uses_tla else 'AtlasA2'};",
        f"using L1TileShape = {shape('tile')};",
        f"using L0TileShape = {shape('l0')};",
        f"using DispatchPolicy = Gemm::{rules.policy(s)};",
        f"using BlockScheduler = Gemm::Block::{split}GemmIdentityBlockSwizzle<{offset}, {direction}>;",
    ]


def _catlass_constants(schedule: dict[str, Any]) -> list[str]:
    """Every key that the types do not hold, since the time rests on those too."""
    lines = []
    for key, value in (schedule | {"stream_k": schedule.get("stream_k", False)}).items():
        if key not in _IN_CATLASS_TYPES:
            kind = {bool: "bool", int: "uint32_t"}.get(type(value), "const char*")
            text = json.dumps(", ".join(value) if isinstance(value, list) else value)
            lines.append(f"static constexpr {kind} {to_camel(key)} = {text};")
    return lines
