"""`cubevec explain`."""

from typing import Annotated

import cubevec
from cubevec.cli.options import CaseArgument, Changes, Work, option
from cubevec.cli.output import Output, progress_bar


def command(
    changes: Changes,
    output: Output,
    work: Work,
    case: CaseArgument = None,
    factor: Annotated[float, option("--factor", "How much each figure of the chip is improved.")] = 2,
) -> None:
    """Rank the hardware changes and nearby schedules that would make a workload faster."""
    with progress_bar("simulating") as progress:
        result = cubevec.explain(
            case, factor=factor, progress=progress, **work.keywords(), **changes.keywords()
        )
    output.deliver(result)
