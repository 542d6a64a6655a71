"""A model's step from its ops: equal ones are simulated once, and their times add up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cubevec.analysis.trust import model_kind, trust_in
from cubevec.errors import InputError
from cubevec.importers.models.job import ModelJob
from cubevec.ops.collectives.case import CollectiveCase
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.settings import Job, resolve
from cubevec.runner.simulate import simulate
from cubevec.runner.store import job_key
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.model.graph import step_graph
from cubevec.studies.model.memory import capacity_bytes, chip_memory, least_tp, overflow_warning
from cubevec.studies.model.ops import Op, Work
from cubevec.studies.model.result import ModelLayer, ModelOp, ModelResult

DEVICE_TIME = (
    "this is device time: a serving engine's host overheads (scheduling, sampling, gaps between launches) "
    "are not in it"
)
_KEPT = ("title", "time_us", "tflops", "bound", "cube_useful_share", "critical_path_us", "schedule")

Figures = dict[str, Any]
Call = tuple[str, str]
"""An op's name, and the key of its settings."""


def simulate_model(
    job: ModelJob, engine: str = "auto", workers: Workers | None = None, progress: Progress | None = None
) -> ModelResult:
    """Simulate the step; in this process, unless `workers` are given."""
    result, output_len = _simulate_step(job, engine, workers, progress), job.step.output_len
    if output_len is None:
        return result
    decode = _simulate_step(replace(job, step=job.step.middle_decode()), engine, workers, progress)
    note = f"the output's tokens are timed at kv_len {decode.kv_len:,}; ops and layers are the prefill's"
    return replace(
        result,
        output_len=output_len,
        time_per_output_token_us=decode.time_us,
        output_tokens_per_s=decode.tokens_per_s,
        request_time_us=round(result.time_us + (output_len - 1) * decode.time_us, 6),
        notes=(note, *result.notes),
    )


def _simulate_step(
    job: ModelJob, engine: str, workers: Workers | None, progress: Progress | None
) -> ModelResult:
    graph = step_graph(job)
    distinct = {_key(op): op for op in graph.every_op()}
    shared = job.chip_settings | {"power": job.step.power}
    jobs = [resolve(shared | op.settings, _source(job, op)) for op in distinct.values()]
    results = (workers or Workers(1, store=False)).ordered(
        partial(_simulate_op, engine=engine), jobs, key=job_key, progress=progress
    )
    figures = dict(zip(distinct, results, strict=True))
    by_layer = {layer: _calls(work, figures) for layer, work in graph.layers.items()}
    layer_calls = [by_layer[layer] for layer in job.shard.layers]
    counts = Counter(_calls(graph.before, figures))
    for calls in (*layer_calls, _calls(graph.after, figures)):
        counts.update(calls)
    ops = _ops(counts, figures, dict(zip(distinct, jobs, strict=True)))
    layers = tuple(_layer(index, [ops[call] for call in calls]) for index, calls in enumerate(layer_calls))
    return ModelResult(
        **_identity(job),
        **_speed(job, counts, figures),
        **_memory(job, max(result["memory_bytes"] for result in results)),
        layer_time_us=round(sum(layer.time_us for layer in layers) / len(layers), 6),
        ops=tuple(ops.values()),
        layers=layers,
        simulated_ops=len(jobs),
        validation=_validation(job),
        notes=(*job.model.notes, *graph.notes, *_notes(job), DEVICE_TIME),
    )


def _key(op: Op) -> str:
    return repr(sorted(op.settings.items()))


def _source(job: ModelJob, op: Op) -> str:
    return f"{job.source or job.model.name}, op {op.name}"


def _simulate_op(job: Job, engine: str) -> Figures:
    try:
        result, case = simulate(job, engine).result, job.case
    except InputError as error:
        raise InputError(str(error) if job.source in str(error) else f"{job.source}: {error}") from None
    activation_bytes = 0
    if isinstance(case, ProductCase):
        activation_bytes = case.a_dtype.stored_bytes(case.rows, case.k) + case.out_dtype.stored_bytes(
            case.rows, case.n
        )
    link_us = result.time_us if isinstance(case, CollectiveCase) else result.critical_path_us["link"]
    own = {"memory_bytes": activation_bytes + result.workspace_bytes, "communication_us": link_us}
    return {name: getattr(result, name) for name in _KEPT} | own


def _calls(work: Work, figures: dict[str, Figures]) -> list[Call]:
    """The ops in order; where ranks differ, those of the slowest."""

    def time_us(rank: Sequence[Op]) -> float:
        return float(sum(figures[_key(op)]["time_us"] for op in rank))

    ranks = [[part] if isinstance(part, Op) else max(part.ranks, key=time_us) for part in work]
    return [(op.name, _key(op)) for rank in ranks for op in rank]


def _ops(counts: Counter[Call], figures: dict[str, Figures], jobs: dict[str, Job]) -> dict[Call, ModelOp]:
    """Ops that share a name but differ are numbered."""
    step_us = sum(figures[key]["time_us"] * count for (_, key), count in counts.items())
    seen: Counter[str] = Counter()
    ops = {}
    for (name, key), count in counts.items():
        seen[name] += 1
        own, job = figures[key], jobs[key]
        stated = job.case.schedule.stated()
        ops[name, key] = ModelOp(
            name=name if seen[name] == 1 else f"{name}.{seen[name]}",
            op=job.case.op,
            count=count,
            total_us=round(own["time_us"] * count, 6),
            share=round(own["time_us"] * count / step_us, 6),
            case=job.written_out() | ({"schedule": stated} if stated else {}),
            **{field: own[field] for field in _KEPT if field != "cube_useful_share"},
        )
    return ops


def _layer(index: int, ops: Sequence[ModelOp]) -> ModelLayer:
    path_us = _summed((op.critical_path_us, 1) for op in ops)
    return ModelLayer(
        index=index,
        time_us=round(sum(op.time_us for op in ops), 6),
        bound=max(path_us, key=path_us.__getitem__),
        ops=tuple(op.name for op in ops),
    )


def _summed(paths: Iterable[tuple[dict[str, float], int]]) -> dict[str, float]:
    total: dict[str, float] = {}
    for path_us, count in paths:
        for resource, time_us in path_us.items():
            total[resource] = round(total.get(resource, 0) + time_us * count, 6)
    return total


def _identity(job: ModelJob) -> dict[str, Any]:
    step, model = job.step, job.model
    sizes = {key: getattr(step, key) for key in ("batch", "q_len", "kv_len", "tp", "dp", "ep")}
    shown = [f"{key} {size}" for key, size in sizes.items() if size > 1 or key in ("batch", "kv_len")]
    return sizes | {
        "model": model.name,
        "title": f"{model.name} {step.phase}, {', '.join(shown)}",
        "chip": job.chip.name,
        "phase": step.phase,
        "total_params": model.total_params,
        "active_params": model.active_params,
    }


def _speed(job: ModelJob, counts: Counter[Call], figures: dict[str, Figures]) -> dict[str, Any]:
    step, called = job.step, [(figures[key], count) for (_, key), count in counts.items()]
    time_us = round(sum(own["time_us"] * count for own, count in called), 6)
    path_us = _summed((own["critical_path_us"], count) for own, count in called)
    tokens_per_s = step.batch * step.q_len / time_us * 1e6

    def mean_over_time(name: str) -> float:
        return round(float(sum(own[name] * own["time_us"] * count for own, count in called) / time_us), 6)

    return {
        "time_us": time_us,
        "time_to_first_token_us": time_us if step.phase == "prefill" else None,
        "time_per_output_token_us": time_us if step.phase == "decode" else None,
        "output_tokens_per_s": round(tokens_per_s, 6) if step.phase == "decode" else None,
        "tokens_per_s": round(tokens_per_s, 6),
        "tokens_per_s_per_chip": round(tokens_per_s / step.chips, 6),
        "tflops": mean_over_time("tflops"),
        "cube_useful_share": mean_over_time("cube_useful_share"),
        "communication_share": round(
            sum(own["communication_us"] * count for own, count in called) / time_us, 6
        ),
        "bound": max(path_us, key=path_us.__getitem__),
        "critical_path_us": path_us,
    }


def _memory(job: ModelJob, op_bytes: int) -> dict[str, Any]:
    memory, fitting_tp = chip_memory(job.shard, job.step, op_bytes), least_tp(job, op_bytes)
    fits = sum(memory) <= capacity_bytes(job)
    return memory._asdict() | {
        "memory_bytes": sum(memory),
        "capacity_bytes": capacity_bytes(job),
        "fits": fits,
        "least_tp": fitting_tp,
        "warnings": () if fits else (overflow_warning(job, memory, fitting_tp),),
    }


def _validation(job: ModelJob) -> str:
    formats = {linear.w_dtype.name for linear in job.model.linears} | {job.model.kv_dtype.name}
    return trust_in(job.chip, model_kind(formats, job.step.chips)).sentence()


def _notes(job: ModelJob) -> Iterator[str]:
    step, longest = job.step, job.model.max_positions
    if longest and step.final_kv_len > longest:
        yield f"the {step.final_kv_len:,} tokens exceed the model's {longest:,} positions"
    if step.dp > 1:
        yield f"the batch is split over {step.dp} groups of chips; the busiest has {step.sequences} of it"
    if step.chunks > 1 and step.tp == 1:
        yield "with tp 1 there is no all-reduce to overlap, so chunks changes nothing"
