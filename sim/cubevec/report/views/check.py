"""The result of `check`."""

from cubevec.checking.check import CheckResult
from cubevec.checking.comparison import OutputCheck
from cubevec.report.document import Document, Section, TextTable
from cubevec.report.run_tables import upcast_text

_RACES_SHOWN = 10


def document(result: CheckResult) -> Document:
    """A verdict, then a line for each finding."""
    rows = [(output.name, _output(output)) for output in result.outputs]
    rows += [("likely cause", _without_scales(name)) for name in result.unscaled_inputs]
    if result.not_compared:
        rows.append(("numbers", f"not compared: {result.not_compared}"))
    else:
        rows.append(
            ("quantisation", f"relative error {result.quantization_error:.3g}, from the operands' formats")
        )
    if result.fp8_upcast:
        rows.append(("upcast", upcast_text(result.fp8_upcast)))
    rows += [("race", str(race)) for race in result.races[:_RACES_SHOWN]]
    if len(result.races) > _RACES_SHOWN:
        rows.append(("races", f"{len(result.races) - _RACES_SHOWN} more; --json lists them all"))
    if not result.races:
        rows.append(("races", f"none in {result.instructions:,} instructions"))
    verdict = "FAILED" if not result.passed else "No races" if result.not_compared else "Passed"
    sections = [Section("", [TextTable(("", ""), rows, word_columns=(0, 1), sortable=False)])]
    return Document(f"{verdict}: {result.title} on {result.chip}", "", sections)


def _output(output: OutputCheck) -> str:
    text = (
        f"relative error {output.relative_error:.3g}, largest {output.max_error:.3g}; "
        f"rounding explains up to {output.tolerance:.3g}"
    )
    return (
        f"{text}; {output.missing_values:,} values missing or not finite" if output.missing_values else text
    )


def _without_scales(name: str) -> str:
    return (
        f"{name} is loaded without its scales; load builder.scales({name}) into a Tile with scales=True "
        "that directly follows its own (see the manual's page on the ring builder)"
    )
