"""A training step's time, from the costs of its units."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

from cubevec.graph.calls import GraphCall, SideBySide
from cubevec.graph.training.passes import Unit
from cubevec.graph.training.run import TrainingRun
from cubevec.hardware.software import Trainer
from cubevec.ops.case import Case
from cubevec.studies.systems.cost import Cost, at_clock, beside, energy_uj, held_clock_share, total
from cubevec.studies.systems.pricing import Pricing
from cubevec.studies.training import weights
from cubevec.studies.training.memory import shared_out_params
from cubevec.studies.training.pipeline import Pipeline
from cubevec.studies.training.result import TrainingOp


class Passes(NamedTuple):
    """The calls of a unit, each way."""

    forward: tuple[GraphCall, ...]
    backward: tuple[GraphCall, ...]


class _UnitCosts(NamedTuple):
    forward: Cost
    backward: Cost
    gather: Cost
    gradient_sum: Cost
    compression: Cost


@dataclass(frozen=True)
class TimedStep:
    """One layout's step."""

    run: TrainingRun
    stages: Sequence[Sequence[Unit]]
    passes: dict[Unit, Passes]
    state_bytes: int
    pricing: Pricing
    trainer: Trainer

    def figures(self) -> dict[str, Any]:
        """As fields of a result."""
        run, chip, pipeline = self.run, self.pricing.chip, self._pipeline
        busiest = self._held(self._whole[self._busiest])
        passes_us = pipeline.time_us(run.micro_batches)
        waits_us = passes_us - replace(pipeline, send_us=0).time_us(run.micro_batches) if run.pp > 1 else 0
        time_us = passes_us + max(self._held(cost).time_us for cost in self._once)
        tokens_per_s = run.global_batch * run.seq_len / time_us * 1e6
        forward_flops = sum(self._units[unit].forward.flops for stage in self.stages for unit in stage)
        cube = chip.cube_unit
        macs = cube.macs_per_cycle["fp8_e4m3"] if run.precision == "fp8" else cube.half_macs_per_cycle
        peak_flops = 2 * macs * chip.cube_core.count * chip.clock_mhz * time_us
        held = [self._held(cost) for cost in self._whole]
        idle_uj = sum((time_us - cost.time_us) * chip.energy.idle_w for cost in held) if chip.energy else 0
        stage_uj = (idle_uj + sum(energy_uj(cost, self._clock_share, chip) for cost in held)) / run.pp
        return {
            "time_us": round(time_us, 3),
            "compute_us": round(busiest.time_us - busiest.link_us, 3),
            "exposed_communication_us": round(busiest.link_us + waits_us, 3),
            "bubble_us": round(max(0.0, time_us - busiest.time_us - waits_us), 3),
            "tokens_per_s": round(tokens_per_s, 3),
            "tokens_per_s_per_chip": round(tokens_per_s / run.chips, 3),
            "mfu": round(3 * forward_flops * run.micro_batches / run.pp / peak_flops, 4),
            "clock_mhz": round(chip.clock_mhz * self._clock_share, 1),
            "energy_uj": round(stage_uj * run.chips) if chip.energy else None,
            "stage_forward_us": tuple(round(each, 3) for each in pipeline.forward_us),
            "stage_backward_us": tuple(round(each, 3) for each in pipeline.backward_us),
            "stage_send_us": round(pipeline.send_us, 3),
        }

    def ops(self) -> tuple[TrainingOp, ...]:
        """By their time, most first."""
        run, chip, units = self.run, self.pricing.chip, self._units_on(self._busiest)
        counts: Counter[tuple[str, Case]] = Counter()

        def count(name: str, cases: Iterable[Case], times: int = 1) -> None:
            for case in cases:
                counts[name, case] += times

        for unit in units:
            for call in (*self.passes[unit].forward, *self.passes[unit].backward):
                for node in call.nodes:
                    count(node.name, [node.case], run.micro_batches)
            sums = run.micro_batches if run.zero >= 2 else 1
            count("weights.gather", weights.weight_gathers(unit, run, chip), 2 * sums if run.zero == 3 else 1)
            count("gradients.sum", weights.gradient_sums(unit, run, chip), sums)
            count("gradients.compress", weights.compression(unit, run), sums)
        count("optimiser", self._optimiser_step(units))
        ops = (
            TrainingOp(
                name=name,
                title=case.title(),
                count=times,
                total_us=round(self.pricing.cost(case).time_us * times, 3),
                case=case.model_dump(mode="json", exclude={"schedule"}, exclude_defaults=True),
            )
            for (name, case), times in counts.items()
        )
        return tuple(sorted(ops, key=lambda op: -op.total_us))

    @cached_property
    def _units(self) -> dict[Unit, _UnitCosts]:
        def of(unit: Unit) -> _UnitCosts:
            run, chip = self.run, self.pricing.chip
            both = (total(map(self._call_cost, calls)) for calls in self.passes[unit])
            sent = weights.weight_gathers(unit, run, chip), weights.gradient_sums(unit, run, chip)
            return _UnitCosts(*both, *map(self._cost, (*sent, weights.compression(unit, run))))

        return {unit: of(unit) for unit in self.passes}

    @cached_property
    def _stage_passes(self) -> list[tuple[Cost, Cost]]:
        """With what ZeRO 2 and 3 send during every one."""

        def of(stage: Sequence[Unit]) -> tuple[Cost, Cost]:
            own = self._summed(stage)
            if self.run.zero < 2:
                return own.forward, own.backward
            gather = own.gather if self.run.zero == 3 else Cost()
            backward = total((own.backward, own.compression))
            return self._both(own.forward, gather), self._both(backward, total((gather, own.gradient_sum)))

        return list(map(of, self.stages))

    @cached_property
    def _once(self) -> list[Cost]:
        """What each chip of the pipeline adds once a step."""
        return [total(self._outside_passes(self._units_on(chip))) for chip in range(self.run.pp)]

    def _outside_passes(self, units: Sequence[Unit]) -> Iterator[Cost]:
        """Nothing can hide the first weights to arrive, or the last gradients to leave."""
        own, zero = self._summed(units), self.run.zero
        first = next((self._units[unit] for unit in units if unit.params), own)
        yield self._cost(self._optimiser_step(units))
        for work, sent, exposed, is_once in (
            (own.forward, own.gather, first.gather, zero < 3),
            (own.backward, own.gradient_sum, first.gradient_sum, zero < 2),
        ):
            if is_once:
                yield total((self._both(work, total((sent, exposed.times(-1)))), work.times(-1), exposed))
            elif self.run.overlap:
                yield Cost(link_us=exposed.time_us)
        if zero < 2:
            yield own.compression

    @cached_property
    def _whole(self) -> list[Cost]:
        """All that each chip of the pipeline does."""
        pp, passes = self.run.pp, self._stage_passes
        each = (total(cost for both in passes[chip::pp] for cost in both) for chip in range(pp))
        return [
            total((own.times(self.run.micro_batches), once))
            for own, once in zip(each, self._once, strict=True)
        ]

    @cached_property
    def _busiest(self) -> int:
        return max(range(self.run.pp), key=lambda chip: self._whole[chip].time_us)

    @cached_property
    def _clock_share(self) -> float:
        return (
            held_clock_share(self._whole[self._busiest], self.pricing.chip)
            if self.run.power == "sustained"
            else 1
        )

    @cached_property
    def _pipeline(self) -> Pipeline:
        forward_us, backward_us = (
            [self._held(both[way]).time_us for both in self._stage_passes] for way in (0, 1)
        )
        send = self._cost(weights.handing_on(self.state_bytes, self.run, self.pricing.chip))
        return Pipeline(self.run.pp, forward_us, backward_us, send.time_us)

    def _held(self, cost: Cost) -> Cost:
        """At the clock that the power limit allows, on the slowest of all chips."""
        slowed, chips = at_clock(cost, self._clock_share, self.pricing.chip), self.run.chips
        lag = self.trainer.chip_spread * NormalDist().inv_cdf(chips / (chips + 1))
        return slowed._replace(other_us=slowed.other_us + lag * (slowed.time_us - slowed.link_us))

    def _call_cost(self, call: GraphCall) -> Cost:
        if not isinstance(call.case, SideBySide):
            return self._op_cost(call.name, call.case)
        work, sent = map(self._cost, call.case.streams)
        return beside(work, sent, self.pricing.chip, self.trainer.overlap_loss)

    def _op_cost(self, name: str, case: Case) -> Cost:
        """With what the framework adds. Libraries bring their own kernels for quantising and for attention."""
        cost, op = self.pricing.cost(case), case.op
        if not (cost.flops or cost.link_us or op == "quantize" or name.startswith("scores.")):
            cost = cost.times(self.trainer.vector_work)
        return total((cost, Cost(other_us=self.trainer.routing_wait_us))) if op.startswith("moe_") else cost

    def _both(self, work: Cost, sent: Cost) -> Cost:
        return beside(work, sent, self.pricing.chip, self.trainer.overlap_loss if self.run.overlap else 1)

    def _cost(self, cases: Sequence[Case]) -> Cost:
        return total(map(self.pricing.cost, cases))

    def _summed(self, units: Sequence[Unit]) -> _UnitCosts:
        return _UnitCosts(
            *(total(self._units[unit][at] for unit in units) for at in range(len(_UnitCosts._fields)))
        )

    def _units_on(self, chip: int) -> list[Unit]:
        return [unit for stage in self.stages[chip :: self.run.pp] for unit in stage]

    def _optimiser_step(self, units: Sequence[Unit]) -> list[Case]:
        whole = sum(unit.params + unit.expert_params for unit in units)
        return weights.optimiser_step(
            whole, shared_out_params(units, self.run) if self.run.zero else whole, self.run
        )
