"""Many flat settings through the runner, where one that cannot run stops no other."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from cubevec.graph.workload import Runs, Workload
from cubevec.importers.workload import resolve_workload
from cubevec.ops.settings import Settings
from cubevec.runner.outcomes import Failure
from cubevec.runner.runner import Runner

Kept = TypeVar("Kept")


def run_each(
    cases: Sequence[Settings], runner: Runner, keep: Callable[[Workload, Runs], Kept], warn: bool = True
) -> list[Kept | Failure]:
    """What `keep` takes from each one's runs, in order. `warn` is for settings that a user stated."""
    found: dict[int, Kept | Failure] = {}

    def workloads() -> Iterator[tuple[int, Workload]]:
        for position, settings in enumerate(cases):
            try:
                yield position, resolve_workload(settings)
            except Exception as error:
                found[position] = Failure.of(error)

    for position, workload, runs in runner.map_workloads(workloads(), len(cases), warn):
        found[position] = runs if isinstance(runs, Failure) else keep(workload, runs)
    return [found[position] for position in range(len(cases))]
