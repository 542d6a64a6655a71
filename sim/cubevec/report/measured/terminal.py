"""Predictions, errors and fits for the terminal."""

from collections.abc import Iterator, Mapping

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from cubevec.studies.measured.predict import PredictResult
from cubevec.studies.measured.savings import Saving
from cubevec.studies.measured.validate import ValidateResult

_SHOWN_ROWS = 20
_SHOWN_REASONS = 5


def prediction_view(result: PredictResult) -> Iterator[RenderableType]:
    """A profile's ranking, or any other table's first rows; then what did not run."""
    ran = [row for row in result.rows if row.predicted_us]
    if result.savings:
        yield from _savings(result.savings)
    elif ran:
        measured = any(row.time_us for row in ran)
        table = _table(">line", "case", ">predicted µs", "bound", *(">measured µs", ">error") * measured)
        for row in ran[:_SHOWN_ROWS]:
            error = row.predicted_us / row.time_us - 1 if row.time_us and row.predicted_us else None
            beside = (_us(row.time_us), _percent(error, "+")) * measured
            _add(table, row.line, f"{row.name} {row.case}".strip(), _us(row.predicted_us), row.bound, *beside)
        yield table
    cut = "; -o FILE.csv writes them all" * (len(ran) > _SHOWN_ROWS)
    total_us = sum(row.predicted_us or 0 for row in ran)
    yield Text(f"Predicted {len(ran):,} of {len(result.rows):,} rows, {_us(total_us)} µs in all{cut}.")
    for note in list(dict.fromkeys(row.validation for row in ran if row.validation))[:_SHOWN_REASONS]:
        yield _text(note)
    for note in list(dict.fromkeys(note for row in ran for note in row.notes))[:_SHOWN_REASONS]:
        yield _text(f"In some rows, {note}.")
    yield from _left_out(result)


def validation_view(result: ValidateResult) -> Iterator[RenderableType]:
    """The errors of each table and chip, how schedules are ranked, and the worst rows."""
    errors = _table("table", "chip", ">rows", ">mean", ">median", ">p90", ">bias", ">roofline")
    ranks = _table("table", "chip", ">shapes", ">rank correlation", ">mean regret", ">worst regret")
    worst = _table("table:line", "worst rows", ">measured µs", ">predicted µs", ">error")
    for one in result.tables:
        for name, of in ((one.table, one.time), ("  HBM bytes", one.hbm_read_bytes)):
            if of:
                roofline = one.roofline.mean if one.roofline and of is one.time else None
                shares = (*map(_percent, (of.mean, of.median, of.p90)), _percent(of.bias, "+"))
                _add(errors, name, one.chip, of.rows, *shares, _percent(roofline))
        if rank := one.ranking:
            correlation = "-" if rank.rank_correlation is None else f"{rank.rank_correlation:.2f}"
            regrets = map(_percent, (rank.mean_regret, rank.worst_regret))
            _add(ranks, one.table, one.chip, rank.shapes, correlation, *regrets)
        for miss in one.worst:
            times = (_us(miss.time_us), _us(miss.predicted_us), _percent(miss.error, "+"))
            _add(worst, f"{one.table}:{miss.line}", miss.case, *times)
    if result.savings:
        yield from _savings(result.savings)
    yield from (table for table in (worst, ranks, errors) if table.row_count)
    if result.overall:
        yield Text(f"Mean error {result.overall.mean:.1%} over {result.overall.rows:,} rows.")
    yield from _left_out(result)


def _savings(savings: tuple[Saving, ...]) -> Iterator[RenderableType]:
    table = _table(">#", "kernel", ">calls", ">measured", ">predicted", ">best", ">saving", "pipes, %")
    for rank, one in enumerate(savings[:_SHOWN_ROWS], start=1):
        times = map(_us, (one.time_us, one.predicted_us, one.best_us, one.saving_us))
        _add(table, rank, one.case, one.calls, *times, _ratios(one.pipe_ratios, one.predicted_pipe_ratios))
    yield table
    yield Text(
        "Times are µs a call; the saving is (measured - best) x calls, and includes the model's error. "
        "Pipes are measured/predicted."
    )


def _ratios(measured: Mapping[str, float], predicted: Mapping[str, float]) -> str:
    pipes = [pipe for pipe in predicted if pipe != "scalar"]
    shown = {pipe: f"{measured[pipe] * 100:.0f}" if pipe in measured else "-" for pipe in pipes}
    return "\n".join(f"{pipe} {shown[pipe]}/{predicted[pipe] * 100:.0f}" for pipe in pipes)


def _left_out(result: PredictResult | ValidateResult) -> Iterator[RenderableType]:
    if result.unused_columns:
        yield _text(f"Columns that are not settings here: {', '.join(result.unused_columns)}.")
    if result.other_ops:
        counted = ", ".join(f"{op} ({count:,})" for op, count in result.other_ops.items())
        yield _text(f"Other ops, not simulated: {counted}.")
    yield from _failures(result.failures)


def _failures(failures: Mapping[str, int]) -> Iterator[RenderableType]:
    if failures:
        yield Text(f"Rows that could not run: {sum(failures.values()):,}", style="bold")
        for reason, count in list(failures.items())[:_SHOWN_REASONS]:
            yield _text(f"{count:>6,}  {reason}")


def _table(*headings: str) -> Table:
    """A heading that starts with `>` is of a column of numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        numeric = heading.startswith(">")
        justify = "right" if numeric else "left"
        table.add_column(heading.removeprefix(">"), justify=justify, no_wrap=numeric, overflow="fold")  # type: ignore[arg-type]
    return table


def _add(table: Table, *cells: object) -> None:
    table.add_row(*map(_text, cells))


def _text(value: object) -> Text:
    return Text("".join(letter if letter.isprintable() or letter == "\n" else " " for letter in str(value)))


def _us(time_us: float | None) -> str:
    return "-" if time_us is None else f"{time_us:,.1f}"


def _percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{share:{sign}.1%}"
