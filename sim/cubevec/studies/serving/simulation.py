"""Clients, engines and the links between two pools, run until every request has its answer."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

import simpy

from cubevec.hardware.chip import Chip
from cubevec.hardware.software import Server
from cubevec.importers.tables.requests import Request
from cubevec.studies.serving.batch import ServedRequest
from cubevec.studies.serving.deployment import Deployment, Layout
from cubevec.studies.serving.engine import Engine, Pool
from cubevec.studies.serving.load import RequestLoad

_MOST_GROUPS = 8
_MOST_WORK = 40_000  # requests x batches in step: a few seconds
_Process = Generator[simpy.Event, Any, None]


@dataclass
class ServingSimulation:
    """Of many groups of chips, a few stand for all, with their share of the load."""

    deployment: Deployment
    server: Server
    chip: Chip
    pool: Pool
    prefill_pool: Pool | None
    whole_load: RequestLoad
    answered: list[ServedRequest] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._env = simpy.Environment()
        self.share = self._affordable_share()
        self.load = self.whole_load.part(self.share)
        self.engines = self._engines(self.pool)
        self.prefill_engines = self._engines(self.prefill_pool) if self.prefill_pool else []
        self._links = {
            id(engine): simpy.Resource(self._env, len(engine.batches)) for engine in self.prefill_engines
        }
        self._unsent: Iterator[Request] = iter(self.load.requests)
        for _ in range(self.load.concurrency or len(self.load.requests)):
            self._send_next()
        self._env.run()
        assert len(self.answered) == len(self.load.requests)

    def _affordable_share(self) -> float:
        """Both pools must shrink by the same factor."""
        layouts = [pool.costs.layout for pool in (self.pool, self.prefill_pool) if pool]
        factors = [n for n in range(1, layouts[0].dp + 1) if all(_shrinks(layout, n) for layout in layouts)]

        def is_affordable(factor: int) -> bool:
            groups = layouts[0].dp // factor
            in_step = min(groups, layouts[0].groups_in_step) * layouts[0].pp
            return groups <= _MOST_GROUPS and len(self.whole_load.requests) / factor * in_step <= _MOST_WORK

        few_clients = (self.whole_load.concurrency or len(self.whole_load.requests)) // _MOST_GROUPS
        usable = [factor for factor in factors if factor <= max(1, few_clients)]
        return 1 / next(filter(is_affordable, usable), usable[-1])

    def _engines(self, pool: Pool) -> list[Engine]:
        layout = pool.costs.layout
        groups = round(layout.dp * self.share)
        in_step = min(groups, layout.groups_in_step)
        shared = self.deployment, self.server, self.chip, self._left
        return [Engine(self._env, pool, in_step * layout.pp, *shared) for _ in range(groups // in_step)]

    def _send_next(self) -> None:
        if request := next(self._unsent, None):
            self._env.process(self._send(request))

    def _send(self, request: Request) -> _Process:
        sent_us = self._env.now if request.arrival_us is None else request.arrival_us
        yield self._env.timeout(sent_us - self._env.now + self.server.request_us)
        min(self.prefill_engines or self.engines, key=len).submit(
            ServedRequest(request, sent_us, request.cached_len or 0)
        )

    def _left(self, engine: Engine, sequence: ServedRequest) -> None:
        if sequence.generated < sequence.request.output_len:
            self._env.process(self._transfer(engine, sequence))
            return
        sequence.end_us = self._env.now
        self.answered.append(sequence)
        if self.load.concurrency:
            self._send_next()

    def _transfer(self, source: Engine, sequence: ServedRequest) -> _Process:
        """The chips on either side each move their part. The first token is shown once the cache has arrived."""
        size_bytes = max(pool.cache.bytes_of(sequence.known) for pool in (source.pool, self.pool))
        chips = source.pool.costs.layout.chips + self.pool.costs.layout.chips
        with self._links[id(source)].request() as turn:
            yield turn
            yield self._env.timeout(self.pool.costs.sending(size_bytes, chips).time_us)
        sequence.first_token_us = self._env.now
        min(self.engines, key=len).submit(sequence)


def _shrinks(layout: Layout, factor: int) -> bool:
    groups, in_step = layout.dp // factor, layout.groups_in_step
    return layout.dp % factor == 0 and (groups <= in_step or groups % in_step == 0)
