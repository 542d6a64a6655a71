"""The result of `check`, and what FP8 does to a case's weights, for a terminal."""

from collections.abc import Mapping
from typing import Any

from cubevec.checking.check import CheckResult
from cubevec.checking.comparison import OutputCheck

_RACES_SHOWN = 10


def check_text(result: CheckResult) -> str:
    """A verdict, then a line for each finding."""
    rows = [(output.name, _output(output)) for output in result.outputs]
    if result.not_compared:
        rows.append(("numbers", f"not compared: {result.not_compared}"))
    else:
        rows.append(
            ("quantisation", f"relative error {result.quantization_error:.3g}, from the operands' formats")
        )
    if result.fp8_upcast:
        rows.append(("upcast", upcast_sentence(result.fp8_upcast)))
    rows += [("race", str(race)) for race in result.races[:_RACES_SHOWN]]
    if len(result.races) > _RACES_SHOWN:
        rows.append(("races", f"{len(result.races) - _RACES_SHOWN} more; --json lists them all"))
    if not result.races:
        rows.append(("races", f"none in {result.instructions:,} instructions"))
    verdict = "FAILED" if not result.passed else "No races" if result.not_compared else "Passed"
    width = max(len(label) for label, _ in rows)
    lines = [f"{verdict}: {result.title} on {result.chip}", *(f"  {k:{width}}  {text}" for k, text in rows)]
    return "\n".join(lines) + "\n"


def upcast_sentence(figures: Mapping[str, Any]) -> str:
    """What widening to FP8 does to the weights, from a result's `fp8_upcast`."""
    changes = f"FP8 changes {figures['changed']:,} of {figures['values']:,} weights"
    if figures["lowest_exponent"] is None:
        return f"{changes}; all are zero"
    proof = "prove it lossless" if figures["proven_lossless"] else "fail the range check"
    return f"{changes}; scales of 2^{figures['lowest_exponent']} to 2^{figures['highest_exponent']} {proof}"


def _output(output: OutputCheck) -> str:
    text = (
        f"relative error {output.relative_error:.3g}, largest {output.max_error:.3g}; "
        f"rounding explains up to {output.tolerance:.3g}"
    )
    return (
        f"{text}; {output.missing_values:,} values missing or not finite" if output.missing_values else text
    )
