"""One model on one kind of chip, under any layout. Layouts that run the same kernels share their work."""

from dataclasses import dataclass, field
from typing import Any

from cubevec.graph.model.description import Model
from cubevec.graph.training.passes import Unit, Units, units_of
from cubevec.graph.training.run import TrainingRun
from cubevec.hardware.software import Trainer
from cubevec.studies.systems.pricing import Pricing
from cubevec.studies.training.memory import memory_by_kind_bytes, stages_of
from cubevec.studies.training.step import Passes, TimedStep


@dataclass
class TrainingPlanner:
    """Its runs differ only in their layout, their chips and their batch."""

    model: Model
    pricing: Pricing
    trainer: Trainer
    _units: dict[tuple[Any, ...], Units] = field(default_factory=dict)
    _passes: dict[Unit, Passes] = field(default_factory=dict)

    @property
    def capacity_bytes(self) -> int:
        """What the driver leaves of a chip's memory."""
        return self.pricing.chip.hbm.usable_bytes

    def units(self, run: TrainingRun) -> Units:
        """Nothing is simulated for these."""
        key = run.tp, run.cp, run.ep, run.micro_batch, run.recompute, run.pp > 1
        if key not in self._units:
            self._units[key] = units_of(self.model, run, self.pricing.chip)
        return self._units[key]

    def memory(self, run: TrainingRun) -> dict[str, int]:
        """In bytes, by kind."""
        return memory_by_kind_bytes(stages_of(self.model, run, self.units(run)), run)

    def fits(self, run: TrainingRun) -> bool:
        """Whether its fullest chip has room."""
        return sum(self.memory(run).values()) <= self.capacity_bytes

    def step(self, run: TrainingRun) -> TimedStep:
        """The layout must divide."""
        units = self.units(run)
        distinct = [units.embedding, *units.layers.values(), units.loss]
        if units.loss not in self._passes:
            blocks = [unit.forward for unit in distinct] + [unit.backward for unit in reversed(distinct)]
            priced = self.pricing.blocks(blocks)
            self._passes |= {unit: Passes(priced[at], priced[-1 - at]) for at, unit in enumerate(distinct)}
        passes = {unit: self._passes[unit] for unit in distinct}
        stages = stages_of(self.model, run, units)
        return TimedStep(run, stages, passes, units.state_bytes, self.pricing, self.trainer)
