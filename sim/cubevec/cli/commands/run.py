"""`cubevec run`."""

from typing import Annotated

import cubevec
from cubevec.cli.options import CaseArgument, Changes, EngineOption, option
from cubevec.cli.output import PlotOutput, progress_bar
from cubevec.errors import InputError

_CORES_HELP = (
    "With --out: keep these cores' instructions in the trace and page, as in 0-3 or cube0,vector0-1."
)
_WINDOW_HELP = "With --out: keep the instructions of this stretch of time."


def command(
    changes: Changes,
    output: PlotOutput,
    case: CaseArgument = None,
    engine: EngineOption = "auto",
    trace_cores: Annotated[str | None, option("--trace-cores", _CORES_HELP, "CORES")] = None,
    window_us: Annotated[str | None, option("--window-us", _WINDOW_HELP, "FROM:TO")] = None,
) -> None:
    """Simulate a case, a model's step, a program or a trace: its time, where that goes, and what bounds it."""
    output.needs_out("--trace-cores", trace_cores)
    output.needs_out("--window-us", window_us)
    detail = {"cores": trace_cores, "window_us": None if window_us is None else _window(window_us)}
    with progress_bar("simulating") as progress:
        result = cubevec.run(case, engine=engine, progress=progress, **changes.keywords())
    if not isinstance(result, cubevec.RunReport):
        if any(detail.values()):
            raise InputError(
                "--trace-cores and --window-us are for one op; run a file of those that --out writes"
            )
        detail = {}
    output.deliver(result, **detail)


def _window(text: str) -> tuple[float, float]:
    try:
        start, end = text.split(":")
        return float(start or 0), float(end or "inf")
    except ValueError:
        raise InputError(f"--window-us {text}: write it as FROM:TO in microseconds, as in 100:120") from None
