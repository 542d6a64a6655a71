"""A server's loop, as a SimPy process."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import simpy

from cubevec.hardware.chip import Chip
from cubevec.hardware.software import Server
from cubevec.studies.serving.batch import Batch, ServedRequest
from cubevec.studies.serving.cache import PagedCache
from cubevec.studies.serving.deployment import Deployment
from cubevec.studies.serving.steps import StepCosts
from cubevec.studies.systems.cost import at_clock, energy_uj, held_clock_share

_MOST_STEPS_AT_ONCE = 256


class Pool(NamedTuple):
    """Chips that share a layout and a task."""

    costs: StepCosts
    cache: PagedCache
    decodes: bool


@dataclass
class Usage:
    """Sums over time, of the mean batch."""

    busy_us: float = 0
    prefill_us: float = 0
    host_us: float = 0
    cache_share_us: float = 0
    sequence_us: float = 0
    chip_uj: float = 0
    """Of one chip."""
    peak_cache_share: float = 0


class _Step(NamedTuple):
    time_us: float
    host_us: float
    energy_uj: float


class Engine:
    """Batches that step together: those in a pipeline's stages, and those of groups that share their experts."""

    def __init__(
        self,
        env: simpy.Environment,
        pool: Pool,
        batches: int,
        deployment: Deployment,
        server: Server,
        chip: Chip,
        on_leaving: Callable[["Engine", ServedRequest], None],
    ) -> None:
        room_bytes = pool.cache.capacity_bytes / pool.costs.layout.pp
        self.batches = [
            Batch(server, pool.cache, room_bytes, pool.decodes, deployment.tokens_a_step)
            for _ in range(batches)
        ]
        self.pool, self.usage = pool, Usage()
        self._env, self._deployment, self._server, self._chip = env, deployment, server, chip
        self._on_leaving, self._arrival = on_leaving, env.event()
        env.process(self._loop())

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def submit(self, sequence: ServedRequest) -> None:
        """It joins the batch that has fewest."""
        min(self.batches, key=len).waiting.append(sequence)
        if not self._arrival.triggered:
            self._arrival.succeed()

    def _loop(self) -> Generator[simpy.Event, Any, None]:
        """Decode steps that differ only in their caches' lengths are taken at once, until a request arrives."""
        env = self._env
        while True:
            self._arrival = env.event()
            if not len(self):
                yield self._arrival
                continue
            for batch in self.batches:
                batch.plan(1 + (self._deployment.draft_tokens or 0))
            working = [batch for batch in self.batches if batch.decoding or batch.chunks]
            steps = min(batch.steps_alike(_MOST_STEPS_AT_ONCE) for batch in working)
            start_us, step = env.now, self._step(working, steps)
            if steps > 1:
                yield env.timeout(steps * step.time_us) | self._arrival
                if self._arrival.triggered:
                    steps = min(steps, max(1, ceil((env.now - start_us) / step.time_us)))
                    step = self._step(working, steps)
            yield env.timeout(max(0, start_us + steps * step.time_us - env.now))
            self._count(working, steps, step)
            for batch in working:
                for sequence in batch.advance(steps, env.now):
                    self._on_leaving(self, sequence)

    def _step(self, working: list[Batch], steps: int) -> _Step:
        """The slowest batch sets the pace. The host launches a step that reads a prompt kernel by kernel."""
        costs, server, chip = self.pool.costs, self._server, self._chip
        mean_tokens = sum(costs.tokens(batch.decoding, batch.chunks) for batch in working) / len(self.batches)
        each = [
            costs.step(batch.decoding, batch.mean_kv_len(steps), batch.chunks, mean_tokens)
            for batch in working
        ]
        cost = max(each, key=lambda own: own.time_us)
        sequences = max(batch.decoding + len(batch.chunks) for batch in working)
        gap_us = server.kernel_gap_us - chip.sync.overlapped_launch_ns / 1e3
        host_us = server.step_us + sequences * server.sequence_us + cost.kernels * gap_us
        if any(batch.chunks for batch in working):
            host_us = max(host_us, cost.kernels * server.eager_launch_us - cost.time_us)
        # A pipeline's chips work only for the stages that hold a batch.
        busy_share = len(working) / len(self.batches) if costs.layout.groups_in_step == 1 else 1
        clock_share = 1.0
        if self._deployment.power == "sustained":
            clock_share = held_clock_share(cost._replace(other_us=cost.other_us + host_us), chip)
        slowed = at_clock(cost, clock_share, chip)
        time_us = slowed.time_us + host_us
        idle_uj = chip.energy.idle_w * (time_us - busy_share * slowed.time_us) if chip.energy else 0
        return _Step(time_us, host_us, busy_share * energy_uj(slowed, clock_share, chip) + idle_uj)

    def _count(self, working: list[Batch], steps: int, step: _Step) -> None:
        usage, time_us = self.usage, steps * step.time_us
        shares = [batch.used_bytes(steps / 2) / batch.room_bytes for batch in working]
        usage.busy_us += time_us
        usage.prefill_us += time_us if any(batch.chunks for batch in working) else 0
        usage.host_us += steps * step.host_us
        usage.chip_uj += steps * step.energy_uj
        usage.cache_share_us += time_us * sum(shares) / len(self.batches)
        usage.sequence_us += time_us * sum(batch.active for batch in working) / len(self.batches)
        usage.peak_cache_share = max(usage.peak_cache_share, *shares)
