"""What the fullest chip must hold, and whether it can."""

from typing import Any

from cubevec.arithmetic import GIB
from cubevec.graph.model.description import Model
from cubevec.graph.model.engine_rules import is_refused
from cubevec.graph.model.shards import shard, tensor_parallel_sizes
from cubevec.graph.model.step import ModelStep
from cubevec.hardware.chip import Chip


def cache_bytes(part: Model, step: ModelStep) -> int:
    """The KV cache of one chip, once its sequences have their last token."""
    return step.sequences * part.kv_cache_bytes(step.final_kv_len)


def memory_figures(model: Model, step: ModelStep, chip: Chip, peak_bytes: int) -> dict[str, Any]:
    """As fields of a result. The workspace is all of the peak but weights and cache."""
    part, capacity_bytes = shard(model, step), int(chip.hbm.available_gib * GIB)
    sizes = {"weight_bytes": part.weight_bytes, "kv_cache_bytes": cache_bytes(part, step)}
    sizes["workspace_bytes"] = peak_bytes - sum(sizes.values())
    fits = peak_bytes <= capacity_bytes
    least_tp = _least_tp(model, step, sizes["workspace_bytes"], capacity_bytes)
    return sizes | {
        "memory_bytes": peak_bytes,
        "capacity_bytes": capacity_bytes,
        "fits": fits,
        "least_tp": least_tp,
        "warnings": () if fits else (_overflow_warning(chip, sizes, _remedy(model, step, least_tp)),),
    }


def _least_tp(model: Model, step: ModelStep, workspace_bytes: int, capacity_bytes: int) -> int | None:
    """The least that fits with this `dp` and `ep`. All workspace but the hidden state splits as weights do."""
    hidden_bytes = model.dtype.stored_bytes(step.tokens, model.hidden)
    for tp in tensor_parallel_sizes(model):
        try:
            other = ModelStep.model_validate(step.model_dump() | {"tp": tp})
        except ValueError:
            continue
        part, split_bytes = shard(model, other), (workspace_bytes - hidden_bytes) * step.tp // tp
        if part.weight_bytes + cache_bytes(part, other) + hidden_bytes + split_bytes <= capacity_bytes:
            return tp
    return None


def _remedy(model: Model, step: ModelStep, least_tp: int | None) -> str:
    if least_tp is None:
        more_chips = "raise --dp and --ep" if model.active_params < model.total_params else "raise --dp"
        return f"No --tp makes it fit; lower --batch or --kv-len, {more_chips}, or use narrower formats"
    least = f"The least that fits is --tp {least_tp}"
    if not is_refused(model, least_tp, step.ep):
        return least
    if not is_refused(model, least_tp, least_tp):
        return f"{least}, for which engines need --ep {least_tp}"
    return f"{least}, but engines refuse to split this model's weights that way"


def _overflow_warning(chip: Chip, sizes: dict[str, int], remedy: str) -> str:
    total, weights, cache, workspace = (
        f"{size / GIB:,.1f}" for size in (sum(sizes.values()), *sizes.values())
    )
    return (
        f"This does not fit: each chip needs {total} GiB (weights {weights}, KV cache {cache}, "
        f"workspace {workspace}), and of the {chip.hbm.capacity_gib:g} on {chip.name}, the driver and "
        f"the runtime leave {chip.hbm.available_gib:,.1f}. {remedy}."
    )
