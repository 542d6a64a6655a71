"""`cubevec.compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cubevec.graph.result import WorkloadResult
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource, flatten
from cubevec.progress import Progress
from cubevec.report.files import check_output
from cubevec.runner.runner import Runner
from cubevec.studies.compare import ComparisonReport, compare_sources
from cubevec.studies.result_files import holds_a_result, read_one_result


def compare(
    *cases: CaseSource | WorkloadResult,
    vary: Mapping[str, Any] | None = None,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ComparisonReport:
    """Run each workload with every combination of the values in `vary`, and say why each differs from the first.

    A result, or its JSON file, is taken as it stands; if anything is varied or set, its case is run again.
    """
    check_output(out)
    sources = [read_one_result(Path(str(case))) if holds_a_result(case) else case for case in cases or [None]]
    overrides = flatten(settings) | ({} if chip is None else {"chip": chip})
    with Runner(1, store=False, engine=engine, progress=progress) as runner:
        report = compare_sources(sources, vary or {}, overrides, runner)
    if out is not None:
        report.save(out, progress=progress)
    return report
