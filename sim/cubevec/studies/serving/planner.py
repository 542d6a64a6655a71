"""One model on one kind of chip and server, under any layout and load."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cubevec.arithmetic import GIB
from cubevec.errors import InputError
from cubevec.graph.model.description import Model
from cubevec.graph.model.engine_rules import is_refused
from cubevec.graph.model.shards import tensor_parallel_sizes
from cubevec.hardware.software import Server
from cubevec.reading.limits import MAX_RANKS
from cubevec.studies.serving.cache import PagedCache
from cubevec.studies.serving.deployment import Deployment, Layout
from cubevec.studies.serving.engine import Pool
from cubevec.studies.serving.load import RequestLoad, load_of
from cubevec.studies.serving.simulation import ServingSimulation
from cubevec.studies.serving.steps import StepCosts
from cubevec.studies.systems.pricing import Pricing

_MOST_TP, _MOST_PP = 16, 16


@dataclass
class ServingPlanner:
    """Its deployments differ only in their layouts and their loads."""

    model: Model
    server: Server
    pricing: Pricing
    _pools: dict[Layout, Pool] = field(default_factory=dict)

    def simulate(self, deployment: Deployment) -> ServingSimulation:
        """A layout that does not divide or fit is refused."""
        load, layouts = load_of(deployment), {"": deployment.layout, "prefill-": deployment.prefill_layout}
        for prefix, layout in layouts.items():
            if layout and (fault := self.fault(deployment, layout, load)):
                raise InputError(f"{fault}. {self._way_out(deployment, layout, load, prefix)}")
        prefill = deployment.prefill_layout and self._pool(deployment, deployment.prefill_layout)._replace(
            decodes=False
        )
        return ServingSimulation(
            deployment,
            self.server,
            self.pricing.chip,
            self._pool(deployment, deployment.layout),
            prefill,
            load,
        )

    def fault(self, deployment: Deployment, layout: Layout, load: RequestLoad) -> str:
        """Why that layout cannot serve that load, or nothing."""
        try:
            cache = self._pool(deployment, layout).cache
        except InputError as error:
            return f"this layout does not divide: {str(error).partition(';')[0]}"
        longest = max(each.input_len + each.output_len for each in load.requests)
        if (needed_bytes := layout.pp * cache.bytes_of(longest)) <= cache.capacity_bytes:
            return ""
        return (
            f"this layout does not fit: {self.server.name} takes {cache.granted_bytes / GIB:,.1f} GiB of each "
            f"{self.pricing.chip.name}, but the weights need {cache.weight_bytes / GIB:,.1f}, a step "
            f"{cache.workspace_bytes / GIB:,.1f}, and the cache of {longest:,} tokens {needed_bytes / GIB:,.1f}"
        )

    def layouts(self, most_chips: int) -> Iterator[Layout]:
        """Those that engines accept, with experts split as the weights are, kept whole, or spread over groups."""
        links, experts = self.pricing.chip.links, self.model.experts
        node = min(links.ranks_per_node if links else 1, _MOST_TP)
        most_chips = min(
            most_chips, MAX_RANKS if links and links.between_nodes else links.ranks_per_node if links else 1
        )
        doubling = [2**power for power in range(most_chips.bit_length())]
        for tp in (size for size in tensor_parallel_sizes(self.model) if size <= min(node, most_chips)):
            spread = [ep for ep in doubling if ep > tp and ep % tp == 0 and tp == 1 and experts % ep == 0]
            for ep in dict.fromkeys([1, tp, *spread]) if experts else [1]:
                groups = max(1, ep // tp)
                pipelines = [pp for pp in doubling if pp <= _MOST_PP and tp * groups * pp <= most_chips]
                yield from (
                    Layout(tp, groups, ep, pp) for pp in pipelines if not is_refused(self.model, tp, ep)
                )

    def _pool(self, deployment: Deployment, layout: Layout) -> Pool:
        if layout not in self._pools:
            costs = StepCosts(self.model, layout, deployment, self.server, self.pricing)
            self._pools[layout] = Pool(
                costs, PagedCache(costs.part, layout.pp, self.server, self.pricing.chip), True
            )
        return self._pools[layout]

    def _way_out(self, deployment: Deployment, stated: Layout, load: RequestLoad, prefix: str) -> str:
        def distance(layout: Layout) -> tuple[float, int]:
            ratios = (max(a / b, b / a) for a, b in zip(layout[::2], stated[::2], strict=True))
            return sum(ratios) + 2 * layout.pp / stated.pp + 2 * (layout.pp != stated.pp), layout.chips

        for layout in sorted(self.layouts(MAX_RANKS), key=distance):
            if not self.fault(deployment, layout, load):
                changed = (key for key in Layout._fields if getattr(layout, key) != getattr(stated, key))
                flags = (f"--{prefix if key != 'pp' else ''}{key} {getattr(layout, key)}" for key in changed)
                return f"The nearest that works has {' '.join(flags)}."
        return "No layout works; use shorter requests, narrower formats or a chip with more memory."
