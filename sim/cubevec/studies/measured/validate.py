"""Predictions against measured times, for each table and chip."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.tables.entries import Entry, unused_columns
from cubevec.result import SCHEMA_VERSION, Result, public_fields
from cubevec.studies.groups import grouped
from cubevec.studies.measured import scores
from cubevec.studies.measured.predict import PredictResult, prediction
from cubevec.studies.measured.sampling import per_table
from cubevec.studies.measured.savings import Saving
from cubevec.studies.measured.scores import Coverage, Errors, Pairs, Ranking, ran

_LOG = logging.getLogger("cubevec")


@dataclass(frozen=True, kw_only=True)
class Miss:
    """One row that was predicted badly."""

    line: int
    case: str
    """Its settings, in short."""
    time_us: float
    """As measured."""
    predicted_us: float
    error: float


@dataclass(frozen=True, kw_only=True)
class TableAccuracy:
    """One table's rows on one chip."""

    table: str
    chip: str
    time: Errors
    hbm_read_bytes: Errors | None
    roofline: Errors | None
    """The errors of a roofline that is fitted to these rows."""
    ranking: Ranking | None
    """For shapes that were timed with several schedules."""
    worst: tuple[Miss, ...]
    coverage: Coverage | None = None
    """How many measured times lie inside their ranges."""


@dataclass(frozen=True, kw_only=True)
class ValidateResult(Result):
    """The errors of predictions. docs/accuracy.md defines each figure."""

    _view = "validate"

    schema_version: int = SCHEMA_VERSION
    tables: tuple[TableAccuracy, ...]
    overall: Errors | None
    failures: dict[str, int]
    """How many rows could not run, by reason."""
    other_ops: dict[str, int]
    unused_columns: tuple[str, ...]
    savings: tuple[Saving, ...]
    """The kernels of Ascend profiles, the tuned ones first."""
    coverage: Coverage | None = None
    predictions: dict[str, PredictResult] = field(repr=False)
    """Every row, by table. The JSON leaves them out."""

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        document = public_fields(replace(self, predictions={}))
        del document["predictions"]
        return document


def measured_entries(entries: Sequence[Entry]) -> list[Entry]:
    """The rows that have a time, or a reason to have none. Each table must have a time."""
    timed = {entry.table.path for entry in entries if entry.row.time_us}
    for entry in entries:
        if entry.table.path not in timed:
            fix = entry.row.failure or "add a time_us column, or use `cubevec predict`"
            raise InputError(f"{entry.table.path}: no row has a measured time; {fix}")
    untimed = [entry for entry in entries if not (entry.row.time_us or entry.row.failure)]
    for path, rows in per_table(untimed).items():
        _LOG.warning(
            "%s: rows skipped for lack of a time: %d, the first on line %d", path, len(rows), rows[0].row.line
        )
    return [entry for entry in entries if entry.row.time_us or entry.row.failure]


def by_table(pairs: Pairs) -> Mapping[str, Pairs]:
    """Under the file's name, or its path where two files share one."""
    paths = {entry.table.path for entry, _ in pairs}
    stems = Counter(path.stem for path in paths)
    names = {path: path.stem if stems[path.stem] == 1 else str(path) for path in paths}
    return grouped(pairs, lambda pair: names[pair[0].table.path])


def by_table_and_chip(pairs: Pairs) -> dict[tuple[str, str], Pairs]:
    """The rows that ran."""
    return {
        (table, chip): own
        for table, rows in by_table(pairs).items()
        for chip, own in grouped(ran(rows), lambda pair: pair[0].chip_name).items()
    }


def validation(pairs: Pairs, savings: dict[str, Saving], worst: int) -> ValidateResult:
    """Score rows that have been simulated."""
    predictions = {table: prediction(rows, savings) for table, rows in by_table(pairs).items()}
    parts = predictions.values()
    return ValidateResult(
        tables=tuple(_accuracy(*names, rows, worst) for names, rows in by_table_and_chip(pairs).items()),
        overall=scores.time_errors(ran(pairs)),
        failures=dict(sum((Counter(part.failures) for part in parts), Counter()).most_common()),
        other_ops=dict(sum((Counter(part.other_ops) for part in parts), Counter()).most_common()),
        unused_columns=tuple(unused_columns(entry for entry, _ in pairs)),
        savings=tuple(savings.values()),
        coverage=scores.coverage(ran(pairs)),
        predictions=predictions,
    )


def _accuracy(table: str, chip: str, pairs: Pairs, worst: int) -> TableAccuracy:
    time = scores.time_errors(pairs)
    assert time
    ratios = {entry: estimate.time_us / (entry.row.time_us or 1) for entry, estimate in pairs}
    misses = (
        Miss(
            line=entry.row.line,
            case=entry.summary(),
            time_us=entry.row.time_us or 0,
            predicted_us=estimate.time_us,
            error=round(ratios[entry] - 1, 4),
        )
        for entry, estimate in sorted(pairs, key=lambda pair: -abs(math.log(ratios[pair[0]])))[:worst]
    )
    return TableAccuracy(
        table=table,
        chip=chip,
        time=time,
        hbm_read_bytes=scores.byte_errors(pairs),
        roofline=scores.roofline_errors(pairs),
        ranking=scores.ranking(pairs),
        worst=tuple(misses),
        coverage=scores.coverage(pairs),
    )
