"""A few runs side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from math import prod
from typing import Any

from cubevec.analysis.result import RunResult
from cubevec.errors import InputError, errors_from
from cubevec.importers.case_file import CaseSource, flatten, load_job
from cubevec.ops.settings import Job
from cubevec.reading.ranges import parse_values
from cubevec.studies.differences import Difference, difference, setting_text

SCHEMA_VERSION = 1
_MAX_RUNS = 16


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Runs, and how each differs from the first. Its fields are the keys of its JSON."""

    schema_version: int = SCHEMA_VERSION
    verdict: str
    runs: tuple[RunResult, ...]
    differences: tuple[Difference, ...]

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        return asdict(self) | {"runs": [run.to_dict() for run in self.runs]}


def variants(vary: Mapping[str, Any], cases: int) -> list[dict[str, Any]]:
    """Every combination of the values, to be applied to each of `cases` cases."""
    vary = {key: parse_values(values, f"--vary {key}") for key, values in vary.items()}
    runs = cases * prod(map(len, vary.values()))
    if runs < 2:
        raise InputError("compare needs two runs or more: name several cases, or add --vary key=a,b")
    if runs > _MAX_RUNS:
        raise InputError(
            f"compare shows up to {_MAX_RUNS} runs, and this makes {runs:,}; use `cubevec sweep`"
        )
    return [flatten(dict(zip(vary, values, strict=True)), "vary") for values in product(*vary.values())]


def variant_job(
    case: CaseSource, settings: Mapping[str, Any], variant: Mapping[str, Any], alone: bool
) -> Job:
    """One variant of a case, named after what sets it apart. `alone`: there is no other case."""
    label = ", ".join(f"{_short_key(key, variant)}={setting_text(value)}" for key, value in variant.items())
    with errors_from(f"with {label}" if label else ""):
        job = load_job(case, flatten(settings) | dict(variant))
    own = "" if alone else job.case.name or job.case.title()
    named = job.case.model_copy(update={"name": " ".join(filter(None, (own, label)))})
    source = f"{job.source} with {label}".strip() if label else job.source
    return replace(job, case=named, source=source)


def _short_key(key: str, keys: Iterable[str]) -> str:
    """The last two parts of a dotted key, unless another ends alike."""
    short = ".".join(key.split(".")[-2:])
    return key if any(other != key and other.endswith(f".{short}") for other in keys) else short


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, numbered where they repeat."""
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]


def compare_results(runs: Sequence[RunResult]) -> Comparison:
    """The first is the baseline."""
    differences = tuple(difference(runs[0], run) for run in runs[1:])
    best = max(differences, key=lambda each: each.speedup)
    verdict = best.verdict
    if len(runs) > 2 and best.speedup != 1:
        verdict = f"The fastest is {best.name if best.speedup > 1 else best.baseline}. {verdict}"
    return Comparison(verdict=verdict, runs=tuple(runs), differences=differences)
