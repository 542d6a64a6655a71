"""The schedules one step from the one in use. Unlike `tune`, these also change what the case states."""

from collections.abc import Iterator
from typing import Any, get_args

from cubevec.graph.workload import Runs, Workload
from cubevec.hardware.schedule import Pipeline
from cubevec.hardware.style import load_style
from cubevec.importers.case_file import FUNCTION_KEY
from cubevec.importers.python.function import declared_keys
from cubevec.ops.settings import Job, Settings
from cubevec.ops.spaces.chain_choices import other_chains
from cubevec.ops.spaces.link_choices import link_choices
from cubevec.ops.spaces.space import TILE_KEYS

_DOUBLED = (
    *TILE_KEYS,
    "l0_k",
    "split_k",
    "band",
    "warps",
    "blocks_per_core",
    "cluster_m",
    "cluster_n",
    "panel_k",
)
_DEQUANT_SIZES = ("dequant_rows", "dequant_cols")
_SLOTS = ("stages", "l0_stages", "accumulators", "dequant_stages", "workspace_slots")
_WORDS = {
    "order": ("row", "column", "banded"),
    "dequant_order": ("row", "column"),
    "cast_on": ("store", "vector"),
}
_LEAST_TILE_SIDE = 8


def nearby_schedules(job: Job, used: dict[str, Any]) -> list[Settings]:
    """Each as overrides of the case; None leaves a stated key to the kernel."""
    stated = job.case.schedule.stated()
    if "style" in used and (hand_written := load_style(used["style"]).hand_written):
        # A library's schedule is not the user's to change, so the step is to write the kernel.
        return [{"style": hand_written} | step for step in ({}, *_pipelines(used, stated))]
    steps = [
        *_single_keys(used),
        *_dequant_blocks(used, stated),
        *_pipelines(used, stated),
        *other_chains(job, used),
    ]
    steps += [{key: other} for key, others in link_choices(job.chip, used).items() for other in others]
    if "order" in used and "split_k" in used and not used.get("stream_k"):
        steps.append({"stream_k": True} | ({"split_k": 1} if used["split_k"] > 1 else {}))
    if used.get("dequant_experts") == "all":
        steps.append({"dequant_experts": "active"})
    return steps


def nearby_keys(workload: Workload, runs: Runs) -> list[Settings]:
    """For a function that launches Triton kernels: each whole-number key that has a default, a step up and down."""
    function = workload.settings.get(FUNCTION_KEY)
    if function is None or not any(run.kernel for run in runs.values()):
        return []
    values = {
        key: workload.settings.get(key, default)
        for key, default in declared_keys(function).items()
        if default is not None
    }
    steps: list[Settings] = []
    for key, value in values.items():
        if type(value) is int and value > 0:
            others = (value + 1, value - 1) if "stage" in key else (value * 2, value // 2)
            steps += [{key: other} for other in others if other]
    return steps


def _single_keys(used: dict[str, Any]) -> Iterator[Settings]:
    for key, value in used.items():
        others: tuple[Any, ...] = _WORDS.get(key, ())
        if key in _DOUBLED:
            least = _LEAST_TILE_SIDE if key in TILE_KEYS else 1
            others = (value * 2, max(least, value // 2 // least * least))
        elif key in _SLOTS:
            others = (value + 1, max(1, value - 1))
        elif isinstance(value, bool):
            others = (not value,)
        # Stating a tile would otherwise undo the default's split.
        kept = {"split_k": used["split_k"]} if key in TILE_KEYS and used.get("split_k", 1) > 1 else {}
        yield from ({key: other} | kept for other in others if other != value)


def _dequant_blocks(used: dict[str, Any], stated: dict[str, Any]) -> Iterator[Settings]:
    if not all(key in used for key in _DEQUANT_SIZES):
        return
    rows, cols = (used[key] for key in _DEQUANT_SIZES)
    freed = dict.fromkeys(stated.keys() & {"dequant_transfer_rows", "dequant_transfer_cols"})
    for factor in (4, 0.25):  # the same area in another shape
        yield {"dequant_rows": max(1, int(rows / factor)), "dequant_cols": max(1, int(cols * factor))} | freed
    if blocking := [key for key in (*_DEQUANT_SIZES, *freed) if key in stated]:
        yield dict.fromkeys(blocking)


def _pipelines(used: dict[str, Any], stated: dict[str, Any]) -> Iterator[Settings]:
    if used.get("pipeline", "native") == "native":
        return
    its_own = [
        key
        for key in stated
        if key.startswith(("dequant_", "workspace_", "panel_")) and key != "dequant_chain"
    ]
    for pipeline in get_args(Pipeline):
        if pipeline != used["pipeline"]:
            yield {"pipeline": pipeline} | dict.fromkeys(its_own)
