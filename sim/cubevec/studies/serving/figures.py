"""What a finished simulation of a server amounts to."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from cubevec.studies.serving.engine import Engine
from cubevec.studies.serving.simulation import ServingSimulation

PERCENTILES = (10, 25, 50, 75, 90, 95, 99)
_OVERLOADED = 3  # how many times longer the last requests wait than the first
_FULL = 0.9


def serving_figures(run: ServingSimulation) -> dict[str, Any]:
    """As fields of a result."""
    answered, deployment = run.answered, run.deployment
    first_us = [each.first_token_us - each.sent_us for each in answered]
    next_us = [
        (each.end_us - each.first_token_us) / (each.generated - 1) for each in answered if each.generated > 1
    ]
    duration_us = max(each.end_us for each in answered)
    scale = len(run.whole_load.requests) / len(answered)
    tokens = scale * sum(each.generated for each in answered)
    prefill_chips = run.prefill_pool.costs.layout.chips if run.prefill_pool else 0
    chips, usages = deployment.layout.chips + prefill_chips, [engine.usage for engine in run.engines]
    busy_us = sum(usage.busy_us for usage in usages) or 1
    limits = (
        (deployment.max_time_to_first_token_ms, first_us),
        (deployment.max_time_per_output_token_ms, next_us),
    )
    met = [fmean(times_us or [0]) <= limit_ms * 1e3 for limit_ms, times_us in limits if limit_ms]
    energy_uj = sum(
        _pool_energy_uj(run, own, duration_us) for own in (run.engines, run.prefill_engines) if own
    )
    figures = {
        "input_len": fmean(each.request.input_len for each in answered),
        "output_len": fmean(each.generated for each in answered),
        "time_to_first_token_us": fmean(first_us),
        "time_per_output_token_us": fmean(next_us) if next_us else None,
        "request_time_us": fmean(each.end_us - each.sent_us for each in answered),
        "tokens_per_s": tokens / duration_us * 1e6,
        "tokens_per_s_per_chip": tokens / duration_us * 1e6 / chips,
        "tokens_per_s_per_user": 1e6 / fmean(next_us) if next_us else None,
        "requests_per_s": len(run.whole_load.requests) / duration_us * 1e6,
        "duration_us": duration_us,
        "mean_batch": sum(usage.sequence_us for usage in usages) / busy_us,
        "prefill_share": sum(usage.prefill_us for usage in usages) / busy_us,
        "host_share": sum(usage.host_us for usage in usages) / busy_us,
        "cache_use_share": sum(usage.cache_share_us for usage in usages) / busy_us,
        "peak_cache_use_share": max(usage.peak_cache_share for usage in usages),
        "energy_per_token_uj": energy_uj / tokens if run.chip.energy else None,
    }
    batches = [batch for engine in run.engines for batch in engine.batches]
    return {key: value and round(value, 6) for key, value in figures.items()} | {
        **deployment.layout._asdict(),
        "chips": chips,
        "prefill_chips": prefill_chips,
        "concurrency": run.whole_load.concurrency,
        "requests": len(run.whole_load.requests),
        "time_to_first_token_percentiles_us": _percentiles(first_us),
        "time_per_output_token_percentiles_us": _percentiles(next_us),
        "meets_limits": all(met) if met else None,
        "preemptions": round(scale * sum(batch.preemptions for batch in batches)),
        "weight_bytes": run.pool.cache.weight_bytes,
        "cache_capacity_bytes": run.pool.cache.capacity_bytes,
    }


def serving_warnings(run: ServingSimulation, figures: dict[str, Any]) -> Iterator[str]:
    """Signs that the load is more than the deployment can take."""
    if figures["preemptions"] or figures["peak_cache_use_share"] > _FULL:
        yield (
            f"The KV cache fills up, so requests wait for room, and {figures['preemptions']:,} are preempted. "
            "Use more chips, a lower load or --set kv_dtype=fp8."
        )
    by_arrival = sorted(run.answered, key=lambda each: each.sent_us)
    if not run.load.concurrency and (quarter := len(by_arrival) // 4):
        early_us, late_us = (
            fmean(each.first_token_us - each.sent_us for each in own)
            for own in (by_arrival[:quarter], by_arrival[-quarter:])
        )
        if late_us > _OVERLOADED * early_us:
            yield (
                f"Requests arrive faster than the {figures['requests_per_s']:,.2f} a second that are answered, "
                "so the queue and the time to the first token grow for as long as the load lasts."
            )


def _percentiles(times_us: list[float]) -> dict[str, float]:
    values = np.percentile(times_us, PERCENTILES).round(3).tolist() if times_us else ()
    return dict(zip((f"p{each}" for each in PERCENTILES), values, strict=False))


def _pool_energy_uj(run: ServingSimulation, engines: list[Engine], duration_us: float) -> float:
    idle_w = run.chip.energy.idle_w if run.chip.energy else 0
    each_uj = (engine.usage.chip_uj + idle_w * (duration_us - engine.usage.busy_us) for engine in engines)
    return fmean(each_uj) * engines[0].pool.costs.layout.chips
