"""Predictions, errors and fits, as reports for a terminal or a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cubevec.report.document import Bullets, Part, Section, TextTable
from cubevec.studies.measured.calibrate import CalibrateResult, FitErrors, FittedConstant
from cubevec.studies.measured.predict import PredictedRow, PredictResult
from cubevec.studies.measured.savings import Saving
from cubevec.studies.measured.validate import TableAccuracy, ValidateResult

_SHOWN_ROWS = 20
_SHOWN_NOTES = 5


class View(NamedTuple):
    """The arguments of `render_report` and `html_page`."""

    title: str
    verdict: str
    sections: Sequence[Section]


def prediction_view(result: PredictResult) -> View:
    """A profile's ranking, or any other table's first rows; then what did not run."""
    ran = [row for row in result.rows if row.predicted_us]
    total_us = sum(row.predicted_us or 0 for row in ran)
    noted: dict[str, int] = {}
    for row in ran:
        noted |= {note: row.line for note in row.notes if note not in noted}
    notes = [
        *_first(row.validation for row in ran),
        *_first(f"Line {line} and any like it: {note}." for note, line in noted.items()),
    ]
    sections = [
        _savings(result.savings) if result.savings else Section("", [_rows(ran)] if ran else []),
        Section("Notes", [Bullets(notes)] if notes else []),
        *_left_out(result),
    ]
    verdict = f"{len(ran):,} of {len(result.rows):,} rows ran, and take {_us(total_us)} us in all."
    return _view("Predictions", verdict, sections)


def validation_view(result: ValidateResult) -> View:
    """The errors of each table and chip, how schedules are ranked, and the worst rows."""
    errors = TextTable(
        ("table", "chip", "rows", "mean", "median", "p90", "bias", "roofline"),
        [row for one in result.tables for row in _error_rows(one)],
        word_columns=(0, 1),
        note="Errors are predicted / measured - 1. The roofline is fitted to the same rows.",
    )
    ranks = TextTable(
        ("table", "chip", "shapes", "rank correlation", "mean regret", "worst regret"),
        [row for one in result.tables for row in _rank_rows(one)],
        word_columns=(0, 1),
        note="Regret is how much slower the predicted best really is than the measured best.",
    )
    worst = TextTable(
        ("table:line", "case", "measured us", "predicted us", "error"),
        [
            (f"{one.table}:{m.line}", m.case, _us(m.time_us), _us(m.predicted_us), _percent(m.error, "+"))
            for one in result.tables
            for m in one.worst
        ],
        word_columns=(0, 1),
    )
    titled = {"": errors, "Shapes with several schedules": ranks, "Worst rows": worst}
    sections = [Section(title, [table]) for title, table in titled.items() if table.rows]
    if result.savings:
        sections.append(_savings(result.savings))
    overall = result.overall
    verdict = (
        f"The mean error is {overall.mean:.1%} over {overall.rows:,} rows." if overall else "No row ran."
    )
    return _view("Predicted against measured", verdict, [*sections, *_left_out(result)])


def calibration_view(result: CalibrateResult) -> View:
    """The new values, and the errors before and after."""
    constants: list[Part] = [
        TextTable(
            ("chip", "constant", "before", "after", "bounds", ""),
            [_constant_row(one) for one in result.constants],
            word_columns=(0, 1, 5),
        )
    ] * bool(result.constants)
    if result.unchanged:
        constants.append(f"No sampled row depends on: {', '.join(result.unchanged)}.")
    errors = TextTable(
        ("table", "chip", "fitted rows", "before", "after", "held-back rows", "before", "after"),
        [_fit_row(one) for one in result.tables],
        word_columns=(0, 1),
        note=f"Mean absolute errors of time. The fit took {result.simulations:,} simulations.",
    )
    files = [f"Wrote {path}" for path in result.files] or ["Nothing was written; -o FILE.yaml saves a fit."]
    verdict = "There is one shape, so none was held back and the fit is unchecked."
    if (after := result.overall.held_back) and (before := result.overall.held_back_before):
        verdict = f"On shapes held back, the mean error went from {before.mean:.1%} to {after.mean:.1%}."
    sections = [Section("", constants), Section("", [errors]), _failures(result.failures), Section("", files)]
    return _view("Calibration", verdict, sections)


def _view(title: str, verdict: str, sections: Iterable[Section]) -> View:
    return View(title, verdict, [section for section in sections if section.parts])


def _rows(rows: Sequence[PredictedRow]) -> TextTable:
    measured = any(row.time_us for row in rows)

    def cells(row: PredictedRow) -> tuple[object, ...]:
        error = row.predicted_us / row.time_us - 1 if row.time_us and row.predicted_us else None
        beside = (_us(row.time_us), _percent(error, "+")) * measured
        return row.line, f"{row.name} {row.case}".strip(), row.bound, _us(row.predicted_us), *beside

    return TextTable(
        ("line", "case", "bound", "predicted us", *("measured us", "error") * measured),
        [cells(row) for row in rows[:_SHOWN_ROWS]],
        word_columns=(1, 2),
        note=f"The first {_SHOWN_ROWS}; -o FILE.csv writes them all." * (len(rows) > _SHOWN_ROWS),
    )


def _error_rows(one: TableAccuracy) -> Iterator[tuple[object, ...]]:
    for name, of in ((one.table, one.time), ("  HBM bytes", one.hbm_read_bytes)):
        if of:
            roofline = one.roofline.mean if one.roofline and of is one.time else None
            sizes = map(_percent, (of.mean, of.median, of.p90))
            yield name, one.chip, of.rows, *sizes, _percent(of.bias, "+"), _percent(roofline)


def _rank_rows(one: TableAccuracy) -> Iterator[tuple[object, ...]]:
    if rank := one.ranking:
        correlation = "-" if rank.rank_correlation is None else f"{rank.rank_correlation:.2f}"
        regrets = map(_percent, (rank.mean_regret, rank.worst_regret))
        yield one.table, one.chip, rank.shapes, correlation, *regrets


def _constant_row(one: FittedConstant) -> tuple[object, ...]:
    at_bound = "at its bound" * (one.after in (one.low, one.high))
    return one.chip, one.key, f"{one.before:g}", f"{one.after:g}", f"{one.low:g} to {one.high:g}", at_bound


def _fit_row(one: FitErrors) -> list[object]:
    cells: list[object] = [one.table, one.chip]
    for before, after in ((one.fitted_before, one.fitted), (one.held_back_before, one.held_back)):
        cells += [after.rows if after else 0, *(_percent(of.mean if of else None) for of in (before, after))]
    return cells


def _savings(savings: Sequence[Saving]) -> Section:
    table = TextTable(
        ("#", "kernel", "calls", "measured", "predicted", "best", "saving", "pipes"),
        [
            (
                rank,
                one.case,
                one.calls,
                *map(_us, (one.time_us, one.predicted_us, one.best_us if one.tuned else None, one.saving_us)),
                _ratios(one.pipe_ratios, one.predicted_pipe_ratios),
            )
            for rank, one in enumerate(savings[:_SHOWN_ROWS], start=1)
        ],
        word_columns=(1, 7),
        note="Times are us a call. The saving is (measured - best) x calls, and includes the model's error. "
        "A kernel with no best was not tuned (see --tune), and is held against its prediction. "
        "Pipes are busy percent, measured/predicted.",
    )
    return Section("What a better schedule could save", [table])


def _ratios(measured: Mapping[str, float], predicted: Mapping[str, float]) -> str:
    pipes = [pipe for pipe in predicted if pipe != "scalar"]
    shown = {pipe: f"{measured[pipe] * 100:.0f}" if pipe in measured else "-" for pipe in pipes}
    return " ".join(f"{pipe}:{shown[pipe]}/{predicted[pipe] * 100:.0f}" for pipe in pipes)


def _left_out(result: PredictResult | ValidateResult) -> Iterator[Section]:
    lines = []
    if result.unused_columns:
        lines.append(f"Columns that are not settings here: {', '.join(result.unused_columns)}.")
    if result.other_ops:
        counted = ", ".join(f"{op} ({count:,})" for op, count in result.other_ops.items())
        lines.append(f"Other ops, not simulated: {counted}.")
    yield Section("", lines)
    yield _failures(result.failures)


def _failures(failures: Mapping[str, int]) -> Section:
    rows = [(count, reason) for reason, count in failures.items()]
    more = f"And {len(rows) - _SHOWN_NOTES} more reasons." * (len(rows) > _SHOWN_NOTES)
    table = TextTable(("rows", "reason"), rows[:_SHOWN_NOTES], word_columns=(1,), note=more)
    return Section(f"Rows that could not run: {sum(failures.values()):,}", [table] if rows else [])


def _first(notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, notes)))[:_SHOWN_NOTES]


def _us(time_us: float | None) -> str:
    return "-" if time_us is None else f"{time_us:,.1f}"


def _percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{share:{sign}.1%}"
