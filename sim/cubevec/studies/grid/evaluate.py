"""One point, from its settings to its flat results: a case's run or a whole model's, and any measures."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubevec.analysis.area import area_parts_mm2
from cubevec.errors import CubevecError, InputError
from cubevec.hardware.chip import Chip
from cubevec.ops.settings import Job, Settings, resolve
from cubevec.reading.schema import canonical
from cubevec.runner.store import file_digest, job_key
from cubevec.studies.measures import MEASURES

if TYPE_CHECKING:
    from cubevec.importers.models.job import ModelJob

Values = dict[str, Any]
"""Results by dotted name; or `failure` alone."""


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one simulation."""

    job: "Job | ModelJob"
    tune: bool
    measures: dict[str, dict[str, Any]]
    engine: str

    def key(self) -> str:
        """What it is stored under. All engines give the same result."""
        files = [
            file_digest(Path(value))
            for options in self.measures.values()
            for name, value in options.items()
            if name.endswith("_file")
        ]
        job = job_key(self.job) if isinstance(self.job, Job) else self.job.key()
        return json.dumps([job, self.tune, self.measures, files], default=str)


def resolve_point(settings: Settings) -> "Job | ModelJob":
    """The checked case, or model."""
    if settings.get("model") is None:  # spares cases the import
        return resolve(settings)
    from cubevec.importers.models.job import resolve_model

    return resolve_model(settings)


def evaluate(task: Task) -> Values:
    """A worker's part. A point that cannot run gives its reason."""
    try:
        return flat(
            _case_results(task.job, task) if isinstance(task.job, Job) else _model_results(task.job, task)
        )
    except CubevecError as error:
        return failed(error)
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        return failed(f"a fault in cubevec, which `cubevec run` shows in full: {error!r}")


def failed(reason: object) -> Values:
    """The results of a point that could not run."""
    return {"failure": "; ".join(line.strip() for line in str(reason).splitlines())}


def chip_values(chip: Chip, with_keys: bool) -> Values:
    """What is known of a point before it runs."""
    parts = {name: round(area, 6) for name, area in area_parts_mm2(chip).items()}
    values = flat({"area_mm2": round(sum(parts.values()), 6), "area": parts}) if parts else {}
    if with_keys:
        values |= flat({"chip": chip.model_dump(mode="json", exclude={"figures", "sources"})})
    return values


def flat(data: Mapping[str, Any]) -> Values:
    """Nested results under dotted names. A list of named things, such as stages, goes by those names."""
    return dict(_entries(data, ""))


def _entries(data: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        name = prefix + (key if key.isidentifier() and key.islower() else canonical(key))
        if isinstance(value, Mapping):
            yield from _entries(value, f"{name}.")
        elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
            yield from _entries(_by_name(value), f"{name}.")
        else:
            yield name, None if isinstance(value, float) and not math.isfinite(value) else value


def _by_name(items: Any) -> dict[str, Any]:
    seen: Counter[str] = Counter()
    named = {}
    for item in items:
        if name := item.get("name"):
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name}_{seen[name]}"] = item
    return named


def _case_results(job: Job, task: Task) -> dict[str, Any]:
    from cubevec.runner.simulate import simulate

    if task.tune:
        from cubevec.studies.tune.search import best_job

        job = best_job(job)
    results = simulate(job, task.engine, suggest_fit=False).result.to_dict()
    return results | {name: MEASURES[name](job, options) for name, options in task.measures.items()}


def _model_results(job: "ModelJob", task: Task) -> dict[str, Any]:
    from cubevec.studies.model.simulate import simulate_model

    if task.tune or task.measures:
        raise InputError(
            f"{'tune' if task.tune else next(iter(task.measures))} works on cases, not on models"
        )
    return simulate_model(job, task.engine).to_dict()
