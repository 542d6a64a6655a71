"""Fitting chips' constants to a sample of measured rows, and the error on the shapes held back."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cubevec.errors import InputError
from cubevec.hardware.residuals import MeasuredKind
from cubevec.importers.tables.entries import Entry
from cubevec.ops.settings import Settings
from cubevec.result import SCHEMA_VERSION, Result
from cubevec.runner.runner import Runner
from cubevec.studies.groups import grouped
from cubevec.studies.measured.constants import Constant
from cubevec.studies.measured.estimates import RowEstimate, estimate_all
from cubevec.studies.measured.fitting import STEPS_PER_ROUND, Fit, Mask
from cubevec.studies.measured.ranges import measured_kinds
from cubevec.studies.measured.sampling import family, per_table, quotas, split_by_shape, stratified, stratum
from cubevec.studies.measured.scores import Errors, Floats, Pairs, ran, time_errors
from cubevec.studies.measured.validate import by_table_and_chip

Values = Mapping[Constant, float]

_CANDIDATES_PER_ROW = 1.5
_EVENNESS = 0.5  # small strata get more than their share
_BYTES_WEIGHT = 0.5


@dataclass(frozen=True, kw_only=True)
class FittedConstant:
    """One figure of a chip file."""

    chip: str
    """The chip whose file states it."""
    key: str
    before: float
    after: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class FitErrors:
    """Errors of time, before and after the fit. None where there are no such rows."""

    table: str
    chip: str
    fitted_before: Errors | None
    fitted: Errors | None
    held_back_before: Errors | None
    held_back: Errors | None


@dataclass(frozen=True, kw_only=True)
class CalibrateResult(Result):
    """New values, and what they gain."""

    _view = "calibrate"

    schema_version: int = SCHEMA_VERSION
    constants: tuple[FittedConstant, ...]
    unchanged: tuple[str, ...]
    """The keys of fittable constants that no sampled row depends on."""
    tables: tuple[FitErrors, ...]
    overall: FitErrors
    failures: dict[str, int]
    """How many of the rows tried could not run, by reason."""
    simulations: int
    files: tuple[str, ...] = ()


@dataclass
class Bench:
    """Simulates rows with changed constants, and counts."""

    chips: Mapping[Entry, Path]
    """Each row's chip file."""
    runner: Runner
    done: int = 0

    def run(
        self, entries: Sequence[Entry], values: Values, schedules: Mapping[Entry, Settings] | None = None
    ) -> Pairs:
        """What a row states itself stays as it is."""
        cases = []
        for entry in entries:
            changes = {f"chip.{c.key}": value for c, value in values.items() if self.chips[entry] in c.chips}
            cases.append(changes | (schedules or {}).get(entry, {}) | entry.settings)
        self.done += len(cases)
        return list(zip(entries, estimate_all(cases, self.runner), strict=True))


class Calibration(NamedTuple):
    """What a fit reports, and what it writes."""

    result: CalibrateResult
    values: Values
    measured: dict[Path, tuple[MeasuredKind, ...]]
    """For each chip file, with the new values."""


def calibration(
    bench: Bench, constants: Sequence[Constant], sample: int, rounds: int, seed: int
) -> Calibration:
    """Fit the constants to at most `sample` of the bench's rows, and check as many of other shapes."""
    pool, held_back = split_by_shape(list(bench.chips), seed)
    bench.runner.expect(min(sample, len(pool)) * (rounds * (len(constants) + STEPS_PER_ROUND) + 6))
    fitted: list[tuple[Entry, RowEstimate]] = []
    tried: list[tuple[Entry, RowEstimate]] = []
    for rows, size in _shared_out(pool, sample):
        candidates = bench.run(stratified(rows, math.ceil(size * _CANDIDATES_PER_ROW), seed, _EVENNESS), {})
        fitted += _cheapest(ran(candidates), size)
        tried += candidates
    held_back = [entry for share in _shared_out(held_back, sample) for entry in stratified(*share, seed)]
    checked = bench.run(held_back, {})
    failures = Counter(estimate.failure for _, estimate in (*tried, *checked) if estimate.failure)
    if not fitted:
        raise InputError(f"no row can be simulated: {next(iter(failures))}")
    values = _fit(bench, constants, fitted, rounds)
    before = [*fitted, *ran(checked)]
    after = ran(bench.run([entry for entry, _ in before], values))
    tables_before, tables_after = by_table_and_chip(before), by_table_and_chip(after)
    result = CalibrateResult(
        constants=tuple(
            FittedConstant(chip=c.home.stem, key=c.key, before=c.value, after=value, low=c.low, high=c.high)
            for c, value in values.items()
        ),
        unchanged=tuple(dict.fromkeys(c.key for c in constants if c not in values)),
        tables=tuple(
            _fit_errors(*names, rows, tables_after.get(names, ()), held_back)
            for names, rows in tables_before.items()
        ),
        overall=_fit_errors("", "", before, after, held_back),
        failures=dict(failures.most_common()),
        simulations=bench.done,
    )
    leverages = {entry: len(values) / len(fitted) for entry, _ in fitted}
    by_chip = grouped(after, lambda pair: bench.chips[pair[0]])
    measured = {
        chip: measured_kinds(own, lambda entry: leverages.get(entry, 0)) for chip, own in by_chip.items()
    }
    return Calibration(result, values, measured)


def _shared_out(entries: Sequence[Entry], sample: int) -> list[tuple[list[Entry], int]]:
    tables = per_table(entries)
    return [(tables[path], size) for path, size in quotas(tables, sample).items()]


def _cheapest(pairs: Pairs, size: int) -> Pairs:
    """Without the rows of most instructions, but for the last of a stratum."""
    left = Counter(stratum(entry) for entry, _ in pairs)
    dropped: set[Entry] = set()
    for entry, _ in sorted(pairs, key=lambda pair: -pair[1].instructions):
        if len(pairs) - len(dropped) > size and left[stratum(entry)] > 1:
            left[stratum(entry)] -= 1
            dropped.add(entry)
    return sorted((pair for pair in pairs if pair[0] not in dropped), key=lambda p: p[1].instructions)[:size]


def _fit(bench: Bench, constants: Sequence[Constant], rows: Pairs, rounds: int) -> Values:
    """Schedules stay as first chosen: a default that flipped would hide a constant's own effect."""
    entries = [entry for entry, _ in rows]
    schedules = {entry: estimate.schedule for entry, estimate in rows}
    for (entry, first), (_, again) in zip(rows, bench.run(entries, {}, schedules), strict=True):
        if again.time_us != first.time_us:
            del schedules[entry]
    measures = [(entry, False) for entry in entries]
    measures += [(entry, True) for entry in entries if entry.row.hbm_read_bytes]

    def residuals(positions: Floats, wanted: Mask) -> Floats:
        values = {c: c.value_at(at) for c, at in zip(constants, positions, strict=True)}
        needed = dict.fromkeys(measures[at][0] for at in np.flatnonzero(wanted))
        found = dict(bench.run(list(needed), values, schedules))
        return np.array([_residual(entry, found.get(entry), of_bytes) for entry, of_bytes in measures])

    fit = Fit(
        residuals,
        start=np.array([constant.position_of(constant.value) for constant in constants]),
        reach=np.array([[bench.chips[entry] in c.chips for c in constants] for entry, _ in measures]),
        groups=[family(entry) for entry, _ in measures],
    )
    for _ in range(rounds):
        if not fit.round():
            break
    outcome = zip(constants, fit.positions, fit.noticed, strict=True)
    return {constant: constant.value_at(at) for constant, at, noticed in outcome if noticed}


def _residual(entry: Entry, estimate: RowEstimate | None, of_bytes: bool) -> float:
    if estimate is None or estimate.failure:
        return math.nan
    if of_bytes:
        return _BYTES_WEIGHT * math.log((estimate.hbm_read_bytes or 1) / (entry.row.hbm_read_bytes or 1))
    return math.log(estimate.time_us / (entry.row.time_us or 1))


def _fit_errors(table: str, chip: str, before: Pairs, after: Pairs, held_back: Sequence[Entry]) -> FitErrors:
    unseen = set(held_back)

    def errors(pairs: Pairs, of_unseen: bool) -> Errors | None:
        return time_errors([pair for pair in pairs if (pair[0] in unseen) == of_unseen])

    return FitErrors(
        table=table,
        chip=chip,
        fitted_before=errors(before, False),
        fitted=errors(after, False),
        held_back_before=errors(before, True),
        held_back=errors(after, True),
    )
