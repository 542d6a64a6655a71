"""What the reports of `predict`, `validate` and `calibrate` share."""

from collections.abc import Iterator, Mapping, Sequence

from cubevec.report.document import Section, TextTable
from cubevec.studies.measured.predict import PredictResult
from cubevec.studies.measured.savings import Saving
from cubevec.studies.measured.validate import ValidateResult

SHOWN_ROWS = 20
SHOWN_NOTES = 5


def savings_sections(savings: Sequence[Saving]) -> list[Section]:
    """A profile's tuned kernels by what they could save, and the others by their time."""
    units = "Times are us a call. Pipes are busy percent, measured/predicted."
    tuned = TextTable(
        ("#", "kernel", "calls", "measured", "predicted", "pipes", "best", "saving"),
        [
            (rank, *_kernel_cells(one), time_text(one.best_us), time_text(one.saving_us))
            for rank, one in enumerate(savings, start=1)
            if one.tuned
        ],
        word_columns=(1, 5),
        note=f"{units} The saving is (measured - best) x calls, and includes the model's error.",
    )
    others = TextTable(
        ("kernel", "calls", "measured", "predicted", "pipes"),
        [_kernel_cells(one) for one in savings if not one.tuned],
        word_columns=(0, 4),
        note=f"{units} --tune N searches the schedules of the N that take longest.",
    )
    return [
        Section("What a better schedule could save", [tuned.cut(SHOWN_ROWS)]),
        Section("Kernels that were not tuned", [others.cut(SHOWN_ROWS)]),
    ]


def _kernel_cells(one: Saving) -> tuple[object, ...]:
    ratios = _ratios(one.pipe_ratios, one.predicted_pipe_ratios)
    return one.case, one.calls, time_text(one.time_us), time_text(one.predicted_us), ratios


def _ratios(measured: Mapping[str, float], predicted: Mapping[str, float]) -> str:
    pipes = [pipe for pipe in predicted if pipe != "scalar"]
    shown = {pipe: f"{measured[pipe] * 100:.0f}" if pipe in measured else "-" for pipe in pipes}
    return " ".join(f"{pipe}:{shown[pipe]}/{predicted[pipe] * 100:.0f}" for pipe in pipes)


def left_out(result: PredictResult | ValidateResult) -> Iterator[Section]:
    """The columns, ops and rows that were not simulated."""
    lines = []
    if result.unused_columns:
        lines.append(f"Columns that are not settings here: {', '.join(result.unused_columns)}.")
    if result.other_ops:
        counted = ", ".join(f"{op} ({count:,})" for op, count in result.other_ops.items())
        lines.append(f"Other ops, not simulated: {counted}.")
    yield Section("", lines)
    yield failures_section(result.failures)


def failures_section(failures: Mapping[str, int]) -> Section:
    """The commonest reasons why rows could not run."""
    table = TextTable(("rows", "reason"), [(count, reason) for reason, count in failures.items()], (1,))
    return Section(f"Rows that could not run: {sum(failures.values()):,}", [table.cut(SHOWN_NOTES)])


def time_text(time_us: float | None) -> str:
    """A cell of microseconds."""
    return "-" if time_us is None else f"{time_us:,.1f}"


def share_text(share: float | None, sign: str = "") -> str:
    """A cell of percent."""
    return "-" if share is None else f"{share:{sign}z.1%}"
