"""`cubevec.tune`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cubevec.errors import InputError
from cubevec.graph.workload import Workload
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import FUNCTION_KEY, CaseSource, flatten, overridden
from cubevec.importers.workload import load_workload
from cubevec.progress import Progress
from cubevec.reading.ranges import parse_values
from cubevec.reading.schema import canonical, number
from cubevec.report.tune_emit import emitted_text
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.tune.own_space import SpaceSource, load_points, load_space
from cubevec.studies.tune.result import TuneResult
from cubevec.studies.tune.targets import TARGETS
from cubevec.studies.tune.tuning import Tuner, batch_key


def tune(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    space: SpaceSource | None = None,
    batch_sizes: str | Iterable[int] | None = None,
    top: int = 10,
    exhaustive: bool = False,
    emit: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> TuneResult:
    """Find the fastest schedules of a case, or of the costliest ops of a model's step.

    The schedule keys that it or `settings` state are held fixed.
    `space` replaces the built-in search space: `{"tile_n": [64, 128]}`, a list of schedules, or a file.
    For a Python function it holds that function's keys. Without it, an autotuner's configs are ranked.
    `batch_sizes` tunes the case at each (its `m`, `tokens` or `batch`).
    `emit` is `triton`, `vllm` or `catlass`; the search then keeps to what that kernel can express.
    """
    if top < 1:
        raise InputError(f"--top: must be at least 1, not {top}")
    target = None if emit is None else TARGETS[canonical(emit)]
    workloads = _by_batch_size(case, flatten({"chip": chip, **settings}), batch_sizes)
    is_function = FUNCTION_KEY in next(iter(workloads.values())).settings
    points = load_points(space) if space is not None and is_function else None
    own_space = None if space is None or is_function else load_space(space)
    tunings, results = [], []
    with Runner(workers, scheduler, store, "compiled", progress) as runner:
        tuner = Tuner(runner, len(workloads), top, exhaustive, own_space, target, points)
        for size, workload in workloads.items():
            tuning, runs = tuner.tune(workload)
            tunings.append(replace(tuning, batch_size=size))
            results.append(workload.result(runs))
    return TuneResult(
        **vars(tunings[0]),
        chip=results[0].chip,
        validation=results[0].validation,
        exhaustive=exhaustive,
        batches=() if batch_sizes is None else tuple(tunings),
        emit=target.name if target else None,
        emitted=emitted_text(target.name, tunings) if target else None,
    )


def _by_batch_size(
    case: CaseSource, overrides: dict[str, Any], sizes: str | Iterable[int] | None
) -> dict[int | None, Workload]:
    if sizes is None:
        return {None: load_workload(case, overrides)}
    listed, key = parse_values(sizes, "--batch-sizes"), batch_key(overridden(case, overrides)[0])
    workloads = [load_workload(case, overrides | {key: size}) for size in listed]
    return {int(number(size)): workload for size, workload in zip(listed, workloads, strict=True)}
