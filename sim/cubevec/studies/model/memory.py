"""What the fullest chip must hold."""

from typing import NamedTuple

from cubevec.graph.model.description import Model
from cubevec.graph.model.shards import shard, tensor_parallel_sizes
from cubevec.graph.model.step import ModelStep
from cubevec.importers.models.job import ModelJob

GIB = 2**30


class ChipMemory(NamedTuple):
    """Bytes on one chip."""

    weight_bytes: int
    kv_cache_bytes: int
    workspace_bytes: int


def chip_memory(part: Model, step: ModelStep, op_bytes: int) -> ChipMemory:
    """The workspace is the residual stream, and the `op_bytes` of the op that needs most."""
    residual_bytes = part.dtype.stored_bytes(step.tokens, part.hidden)
    return ChipMemory(
        part.weight_bytes, step.sequences * part.kv_cache_bytes(step.final_kv_len), residual_bytes + op_bytes
    )


def capacity_bytes(job: ModelJob) -> int:
    """The chip's HBM."""
    return int(job.chip.hbm.capacity_gib * GIB)


def least_tp(job: ModelJob, op_bytes: int) -> int | None:
    """The least `tp` that fits with this `dp` and `ep`, taking the ops' own memory to split as weights do."""
    for tp in tensor_parallel_sizes(job.model):
        try:
            step = ModelStep.model_validate(job.step.model_dump() | {"tp": tp})
        except ValueError:
            continue
        memory = chip_memory(shard(job.model, step), step, op_bytes * job.step.tp // tp)
        if sum(memory) <= capacity_bytes(job):
            return tp
    return None


def overflow_warning(job: ModelJob, memory: ChipMemory, fitting_tp: int | None) -> str:
    """What does not fit, and what would."""
    weights, cache, workspace = (f"{size / GIB:,.1f}" for size in memory)
    remedy = "No --tp makes it fit; lower --batch or --kv-len, raise --dp, or use narrower formats"
    if fitting_tp:
        remedy = f"The least that fits is --tp {fitting_tp}"
    return (
        f"This does not fit: each chip needs {sum(memory) / GIB:,.1f} GiB (weights {weights}, KV cache {cache}, "
        f"workspace {workspace}), and {job.chip.name} has {job.chip.hbm.capacity_gib:g}. {remedy}."
    )
