"""`cubevec.explain`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cubevec.analysis.trust import kernel_kind, trust_in
from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource, load_job
from cubevec.report.document import Section
from cubevec.report.explain_report import advice, explain_sections
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.runner.simulate import simulate
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.explain.what_if import WhatIf, what_ifs

_MOST_FACTOR = 16
_INSTRUCTIONS_WORTH_WORKERS = 1_000_000  # below this, starting them takes longer than the work


@dataclass(frozen=True, kw_only=True)
class ExplainResult:
    """What would make a case faster. The fields are the keys of its JSON; docs/tuning.md defines each."""

    schema_version: int = 1
    title: str
    chip: str
    time_us: float
    bound: str
    verdict: str
    advice: str
    validation: str
    hardware: tuple[WhatIf, ...]
    schedules: tuple[WhatIf, ...]
    """Both by the time saved, most first."""
    no_effect: tuple[str, ...]
    schedule: dict[str, Any]
    case: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        return asdict(self)

    def report(self) -> tuple[str, str, list[Section], str]:
        """Its title, verdict, sections and subtitle."""
        verdict = f"{self.time_us:,.1f} us. {self.verdict} {self.advice}"
        sections = [*explain_sections(self.hardware, self.schedules), Section("", [self.validation])]
        return self.title, verdict, sections, f"on {self.chip}"

    def save(self, out: str | Path) -> list[Path]:
        """Write its JSON and its page to a folder."""
        from cubevec.report.page import html_page

        files = {"explain.json": json_text(self.to_dict()), "report.html": html_page(*self.report())}
        return [write_file(Path(out) / name, text) for name, text in files.items()]

    def _repr_html_(self) -> str:
        from cubevec.report.page import html_fragment

        return html_fragment(*self.report())


def explain(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    factor: float = 2,
    workers: int | None = None,
    scheduler: str | None = None,
    store: str | Path | bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> ExplainResult:
    """Simulate a case again with each figure of its chip improved by `factor`, and with nearby schedules."""
    if not 1 < factor <= _MOST_FACTOR:
        raise InputError(f"--factor: must be above 1 and at most {_MOST_FACTOR}, not {factor:g}")
    job = load_job(case, {"chip": chip, **settings})
    base = simulate(job, "compiled").result
    if workers is None and base.instructions < _INSTRUCTIONS_WORTH_WORKERS:
        workers = 1
    with Workers(workers, scheduler, store) as pool:
        hardware, schedules = what_ifs(job, base, factor, pool, progress)
    return ExplainResult(
        title=base.title,
        chip=base.chip,
        time_us=base.time_us,
        bound=base.bound,
        verdict=base.verdict,
        advice=advice(hardware, schedules),
        validation=trust_in(job.chip, kernel_kind(job.case, base.schedule)).sentence(),
        hardware=tuple(hardware),
        schedules=tuple(schedules),
        no_effect=tuple(change.change for change in (*hardware, *schedules) if change.does_nothing),
        schedule=base.schedule,
        case=base.case,
    )
