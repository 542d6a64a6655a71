"""A step of a model as a workload, and what its result says beyond any other's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from cubevec.analysis.bound import bound_of
from cubevec.analysis.likeness import Likeness, model_kind
from cubevec.analysis.result import RunReport
from cubevec.analysis.trust import TimeRange, Trust, trust_in
from cubevec.errors import LimitError
from cubevec.graph.calls import GraphCall
from cubevec.graph.model.description import Model
from cubevec.graph.model.engine_rules import sharding_warnings
from cubevec.graph.model.layers import step_graph
from cubevec.graph.model.memory import cache_bytes, memory_figures
from cubevec.graph.model.result import ModelLayer, ModelReport
from cubevec.graph.model.shards import shard
from cubevec.graph.model.step import ModelStep
from cubevec.graph.model.writer import BlockWriter
from cubevec.graph.result import GraphOp
from cubevec.graph.workload import Runs, Workload, summed
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.reading.limits import MAX_CACHE_BYTES

_DEVICE_TIME = (
    "this is device time: a serving engine's host overheads (scheduling, sampling, gaps between launches) "
    "are not in it"
)
_SIZE_KEYS = ("batch", "q_len", "kv_len", "tp", "dp", "ep")


@dataclass(frozen=True, kw_only=True)
class ModelWorkload(Workload):
    """With an `output_len`, its second graph is the decode step halfway through the output."""

    model: Model
    step: ModelStep
    notes: tuple[str, ...]

    @classmethod
    def of(cls, model: Model, step: ModelStep, chip: Chip, schedule: Schedule, **labels: Any) -> Self:
        """The step's graphs. `labels` are the workload's `name`, `settings` and `source`."""
        part, notes = shard(model, step), list(model.notes)
        if (held_bytes := cache_bytes(part, step)) > MAX_CACHE_BYTES:
            raise LimitError(
                f"batch x kv_len: each chip would hold {held_bytes >> 30:,} GiB of KV cache, above the limit of "
                f"{MAX_CACHE_BYTES >> 30:,}; lower them, or raise dp"
            )
        steps = [step, step.middle_decode()] if step.output_len else [step]
        graphs = tuple(step_graph(BlockWriter(part, each, chip, schedule, notes)) for each in steps)
        shown = [
            f"{key} {size}"
            for key in _SIZE_KEYS
            if (size := getattr(step, key)) > 1 or key in ("batch", "kv_len")
        ]
        return cls(
            graphs=graphs,
            chip=chip,
            title=f"{model.name} {step.phase}, {', '.join(shown)}",
            schedule=schedule,
            model=model,
            step=step,
            notes=tuple(dict.fromkeys((*notes, *_step_notes(model, step), _DEVICE_TIME))),
            **labels,
        )

    def result(self, runs: Runs) -> ModelReport:
        """What any graph's result says, with the step's speeds, layers and memory."""
        figures = self._figures(runs)
        layers = self._layers(runs, figures["ops"])
        return ModelReport(
            **figures,
            **{key: getattr(self.step, key) for key in _SIZE_KEYS},
            **self._speeds(runs, figures["time_us"]),
            **self._memory(figures["peak_bytes"]),
            model=self.model.name,
            phase=self.step.phase,
            total_params=self.model.total_params,
            active_params=self.model.active_params,
            layer_time_us=round(sum(layer.time_us for layer in layers) / len(layers), 6),
            layers=layers,
            notes=self.notes,
        )

    def warnings(self, runs: Runs) -> tuple[str, ...]:
        """Those of its result."""
        return self.result(runs).warnings

    def _memory(self, peak_bytes: int) -> dict[str, Any]:
        figures = memory_figures(self.model, self.step, self.chip, peak_bytes)
        figures["warnings"] += (*sharding_warnings(self.model, self.step), *self.model.warnings)
        return figures

    def _trust(self, runs: Runs) -> Trust:
        formats = {(linear.a_dtype.name, linear.w_dtype.name) for linear in self.model.linears}
        _, *layers, _ = self.calls(runs)
        shares = {calls: count / len(layers) for calls, count in Counter(layers).items()}
        path_us = summed(
            (runs[call.key].critical_path_us, shares[calls]) for calls in shares for call in calls
        )
        kind = model_kind(formats, self.model.kv_dtype.name, self.step.chips)
        return trust_in(self.chip, Likeness(kind, bound_of(path_us), sum(path_us.values())))

    def _range_us(
        self, trust: Trust, called: list[tuple[RunReport, int]], time_us: float
    ) -> TimeRange | None:
        """Measured layers say more than the sum of their ops' ranges."""
        return trust.range_around(time_us) or super()._range_us(trust, called, time_us)

    def _layers(self, runs: Runs, ops: tuple[GraphOp, ...]) -> tuple[ModelLayer, ...]:
        names = {(call.name, call.key): op.name for call, op in zip(self.counts(runs), ops, strict=True)}

        @cache
        def figures(calls: tuple[GraphCall, ...]) -> dict[str, Any]:
            path_us = summed((runs[call.key].critical_path_us, 1) for call in calls)
            return {
                "time_us": round(sum(runs[call.key].time_us for call in calls), 6),
                "bound": bound_of(path_us),
                "ops": tuple(names[call.name, call.key] for call in calls),
            }

        _, *layers, _ = self.calls(runs)
        return tuple(ModelLayer(index=index, **figures(calls)) for index, calls in enumerate(layers))

    def _speeds(self, runs: Runs, time_us: float) -> dict[str, Any]:
        step = self.step
        tokens_per_s = step.batch * step.q_len / time_us * 1e6
        decode_us, request_us = time_us if step.phase == "decode" else None, None
        if step.output_len:
            calls = self.counts(runs, graph=1)
            decode_us = round(sum(runs[call.key].time_us * count for call, count in calls.items()), 6)
            request_us = round(time_us + (step.output_len - 1) * decode_us, 6)
        return {
            "time_to_first_token_us": time_us if step.phase == "prefill" else None,
            "time_per_output_token_us": decode_us,
            "output_len": step.output_len,
            "request_time_us": request_us,
            "output_tokens_per_s": round(step.batch / decode_us * 1e6, 6) if decode_us else None,
            "tokens_per_s": round(tokens_per_s, 6),
            "tokens_per_s_per_chip": round(tokens_per_s / step.chips, 6),
        }


def _step_notes(model: Model, step: ModelStep) -> Iterator[str]:
    if step.output_len:
        kv_len = step.middle_decode().kv_len
        yield f"the output's tokens are timed at kv_len {kv_len:,}; ops and layers are the prefill's"
    if step.draft_tokens:
        yield (
            f"the speeds count one token a step for each sequence; a step gives up to {step.q_len}, "
            "as its drafts are accepted"
        )
    if model.max_positions and step.final_kv_len > model.max_positions:
        yield f"the {step.final_kv_len:,} tokens exceed the model's {model.max_positions:,} positions"
    if step.dp > 1:
        yield f"the batch is split over {step.dp} groups of chips; the busiest has {step.sequences} of it"
    if step.chunks > 1 and step.tp == 1:
        yield "with tp 1 there is no all-reduce to overlap, so chunks changes nothing"
