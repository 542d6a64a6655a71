"""Predictions against measured times."""

import re
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

from cubevec.report import plots
from cubevec.report.document import Document, Plot, Section, TextTable
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.measured_tables import (
    left_out,
    savings_sections,
    share_text,
    time_text,
)
from cubevec.report.views.predict import predicted_csv
from cubevec.studies.measured.validate import TableAccuracy, ValidateResult


def document(result: ValidateResult) -> Document:
    """The errors of each table and chip, how schedules are ranked, and the worst rows."""
    errors = TextTable(
        ("table", "chip", "rows", "mean", "median", "p90", "bias", "roofline"),
        [row for one in result.tables for row in _error_rows(one)],
        word_columns=(0, 1),
        note="Errors are predicted / measured - 1. The roofline is fitted to the same rows.",
    )
    ranges = TextTable(
        ("table", "chip", "rows with a range", "of those, inside it", "median width"),
        [
            (one.table, one.chip, *map(share_text, astuple(one.coverage)))
            for one in result.tables
            if one.coverage and one.coverage.with_range
        ],
        word_columns=(0, 1),
        note="A range should hold nine rows in ten. Those that it was derived from flatter it.",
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
            (
                f"{one.table}:{m.line}",
                m.case,
                time_text(m.time_us),
                time_text(m.predicted_us),
                share_text(m.error, "+"),
            )
            for one in result.tables
            for m in one.worst
        ],
        word_columns=(0, 1),
    )
    plot = Plot(
        lambda: plots.validation_figure(result),
        "Each row's predicted against its measured time",
        "validation",
    )
    sections = [
        Section("", [errors, plot] if result.tables else []),
        Section("Ranges", [ranges]),
        Section("Shapes with several schedules", [ranks]),
        Section("Worst rows", [worst]),
    ]
    sections += savings_sections(result.savings)
    overall = result.overall
    verdict = (
        f"The mean error is {overall.mean:.1%} over {overall.rows:,} rows." if overall else "No row ran."
    )
    return Document("Predicted against measured", verdict, [*sections, *left_out(result)])


def files(result: ValidateResult, out: Path, plot_format: str) -> Files:
    """The figures, each table's rows, a plot of predicted against measured, and a page."""
    yield out / "validation.json", json_text(result)
    for table, rows in result.predictions.items():
        name = re.sub(r"[^\w.-]+", "_", table).strip("_.")
        yield out / f"{name}.predicted.csv", predicted_csv(rows)
    yield from page_files(document(result), out, plot_format)


def _error_rows(one: TableAccuracy) -> Iterator[tuple[object, ...]]:
    for name, of in ((one.table, one.time), (f"{one.table}, HBM bytes", one.hbm_read_bytes)):
        if of:
            roofline = one.roofline.mean if one.roofline and of is one.time else None
            sizes = map(share_text, (of.mean, of.median, of.p90))
            yield name, one.chip, of.rows, *sizes, share_text(of.bias, "+"), share_text(roofline)


def _rank_rows(one: TableAccuracy) -> Iterator[tuple[object, ...]]:
    if rank := one.ranking:
        correlation = "-" if rank.rank_correlation is None else f"{rank.rank_correlation:.2f}"
        regrets = map(share_text, (rank.mean_regret, rank.worst_regret))
        yield one.table, one.chip, rank.shapes, correlation, *regrets
