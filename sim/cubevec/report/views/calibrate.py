"""A fit of a chip's constants."""

from cubevec.report.document import Document, Part, Section, TextTable
from cubevec.report.measured_tables import failures_section, share_text
from cubevec.studies.measured.calibrate import CalibrateResult, FitErrors, FittedConstant


def document(result: CalibrateResult) -> Document:
    """The new values, and the errors before and after."""
    rows = [_constant_row(one) for one in result.constants]
    constants: list[Part] = [
        TextTable(("chip", "constant", "before", "after", "bounds", ""), rows, (0, 1, 5))
    ]
    if result.unchanged:
        constants.append(f"No sampled row depends on: {', '.join(result.unchanged)}.")
    errors = TextTable(
        ("table", "chip", "fitted rows", "before", "after", "held-back rows", "before", "after"),
        [_fit_row(one) for one in result.tables],
        word_columns=(0, 1),
        note=f"Mean absolute errors of time. The fit took {result.simulations:,} simulations.",
    )
    written = [f"Wrote {path}" for path in result.files] or ["Nothing was written; -o FILE.yaml saves a fit."]
    verdict = "There is one shape, so none was held back and the fit is unchecked."
    if (after := result.overall.held_back) and (before := result.overall.held_back_before):
        verdict = f"On shapes held back, the mean error went from {before.mean:.1%} to {after.mean:.1%}."
    sections = [
        Section("", constants),
        Section("", [errors]),
        failures_section(result.failures),
        Section("", written),
    ]
    return Document("Calibration", verdict, sections)


def _constant_row(one: FittedConstant) -> tuple[object, ...]:
    at_bound = "at its bound" if one.after in (one.low, one.high) else ""
    return one.chip, one.key, f"{one.before:g}", f"{one.after:g}", f"{one.low:g} to {one.high:g}", at_bound


def _fit_row(one: FitErrors) -> list[object]:
    cells: list[object] = [one.table, one.chip]
    for before, after in ((one.fitted_before, one.fitted), (one.held_back_before, one.held_back)):
        cells += [
            after.rows if after else 0,
            *(share_text(of.mean if of else None) for of in (before, after)),
        ]
    return cells
