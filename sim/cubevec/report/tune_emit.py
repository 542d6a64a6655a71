"""Tuned schedules in the forms that real kernels take: Triton configs, vLLM's JSON and CATLASS types."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from cubevec.report.json_text import json_text
from cubevec.studies.tune.result import Candidate, Tuning

_ALL_ROWS = 65_536  # a band taller than any grid walks down whole columns


def emitted_file(target: str, tunings: Sequence[Tuning]) -> tuple[str, str]:
    """The file's name and its text."""
    name, write = _WRITERS[target]
    return name, write([op for tuning in tunings for op in tuning.ops or (tuning,)])


def _by_rank(tunings: Sequence[Tuning]) -> list[tuple[Tuning, Candidate]]:
    """Every batch size's best, then every second best, and so on."""
    ranks = range(max(len(tuning.candidates) for tuning in tunings))
    return [
        (tuning, one) for rank in ranks for tuning in tunings for one in tuning.candidates[rank : rank + 1]
    ]


def _remark(tuning: Tuning, candidate: Candidate) -> str:
    batch = "" if tuning.batch_size is None else f" at batch size {tuning.batch_size}"
    pipeline: str = candidate.schedule["pipeline"]
    remark = f"{candidate.time_us:.1f} us{batch}"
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
            "num_warps": s["warps"],
            "num_stages": s["stages"],
        }
    return json_text(configs)


def _catlass(tunings: Sequence[Tuning]) -> str:
    remarks: dict[str, str] = {}
    for tuning, candidate in _by_rank(tunings):
        remarks.setdefault(_catlass_types(candidate.schedule), _remark(tuning, candidate))
    structs = [
        f"struct Candidate{rank} {{  // {remark}\n{types}}};\n"
        for rank, (types, remark) in enumerate(remarks.items(), start=1)
    ]
    return "\n".join(
        ["// Include after CATLASS, inside `using namespace Catlass`. Times are simulated.\n", *structs]
    )


def _catlass_types(s: dict[str, Any]) -> str:
    unit_flag, shuffle_k = (str(s[key]).lower() for key in ("unit_flag", "shuffle_k"))
    policy = f"Preload<{unit_flag}, {shuffle_k}>" if s["preload"] else f"Pingpong<{unit_flag}>"
    offset, direction = {"row": (1, 0), "column": (1, 1)}.get(s["order"]) or (
        s["band"],
        s["order"] == "swizzle_n",
    )
    lines = [
        f"using L1TileShape = GemmShape<{s['tile_m']}, {s['tile_n']}, {s['tile_k']}>;",
        f"using L0TileShape = GemmShape<{s['l0_m']}, {s['l0_n']}, {s['l0_k']}>;",
        f"using DispatchPolicy = Gemm::MmadAtlasA2{policy};",
        f"using BlockScheduler = Gemm::Block::GemmIdentityBlockSwizzle<{offset}, {direction:d}>;",
        f"static constexpr uint32_t splitK = {s['split_k']};",
        f"static constexpr bool streamK = {str(s.get('stream_k', False)).lower()};",
    ]
    return "".join(f"    {line}\n" for line in lines)


_WRITERS: dict[str, tuple[str, Callable[[Sequence[Tuning]], str]]] = {
    "triton": ("triton_configs.py", _triton),
    "vllm": ("vllm_fused_moe.json", _vllm),
    "catlass": ("catlass_tiles.hpp", _catlass),
}
