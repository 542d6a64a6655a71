"""`cubevec.compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from cubevec.analysis.result import RunResult
from cubevec.api.run import RunReport
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource
from cubevec.ops.settings import Job
from cubevec.runner.simulate import simulate
from cubevec.runner.workers import Progress
from cubevec.studies.compare import Comparison, compare_results, distinct_names, variant_job, variants
from cubevec.studies.result_files import holds_a_run, read_run


class ComparisonReport(Comparison):
    """A comparison that prints, shows in a notebook and saves itself."""

    runs: tuple[RunReport, ...]

    @classmethod
    def _of(cls, comparison: Comparison) -> Self:
        runs = tuple(run if isinstance(run, RunReport) else RunReport._of(run) for run in comparison.runs)
        return cls(verdict=comparison.verdict, runs=runs, differences=comparison.differences)

    def save(
        self, out: str | Path, *, plot_format: str = "png", progress: Progress | None = None
    ) -> list[Path]:
        """Write what `--out` writes: a page, and a folder for each run that was simulated for it."""
        from cubevec.report.comparison_files import folder_names, write_comparison
        from cubevec.report.style import check_plot_format

        plot_format, simulated = check_plot_format(plot_format), [run for run in self.runs if run._job]
        names = [run.name for run in simulated]
        folders = dict(zip(names, folder_names(names), strict=True))
        paths = write_comparison(self, Path(out), plot_format, folders)
        for done, run in enumerate(simulated, 1):
            paths += run.save(Path(out) / folders[run.name], plot_format=plot_format)
            if progress:
                progress(done, len(simulated))
        return paths

    def __str__(self) -> str:
        from cubevec.report.run_tables import comparison_sections, comparison_title
        from cubevec.report.terminal import plain_text, render_report

        return plain_text(render_report(comparison_title(self), self.verdict, comparison_sections(self)))

    def __repr__(self) -> str:
        return f"<ComparisonReport {self.verdict!r}>"

    def _repr_html_(self) -> str:
        from cubevec.report.document import Plot, Section
        from cubevec.report.page import html_fragment
        from cubevec.report.run_plots import comparison_figure
        from cubevec.report.run_tables import comparison_sections, comparison_title

        sections = [*comparison_sections(self), Section("", [Plot(comparison_figure(self.runs))])]
        return html_fragment(comparison_title(self), self.verdict, sections)


def compare(
    *cases: CaseSource | RunResult,
    vary: Mapping[str, Any] | None = None,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ComparisonReport:
    """Run each case with every combination of the values in `vary`, and say why each differs from the first.

    A result, or its JSON file, is taken as it stands; if anything is varied or set, its case is run again.
    """
    overrides = settings | ({} if chip is None else {"chip": chip})
    report = compare_cases(cases, vary or {}, overrides, engine, progress)
    if out is not None:
        report.save(out, progress=progress)
    return report


def compare_cases(
    cases: Sequence[CaseSource | RunResult],
    vary: Mapping[str, Any],
    overrides: Mapping[str, Any],
    engine: str,
    progress: Progress | None,
) -> ComparisonReport:
    """`compare`, with its settings apart from its own arguments. Every case is checked before any runs."""
    sources = [read_run(Path(str(case))) if holds_a_run(case) else case for case in cases or [None]]
    plans = [
        _plan(source, overrides, variant, alone=len(sources) == 1)
        for source in sources
        for variant in variants(vary, len(sources))
    ]
    names = distinct_names(
        [plan.case.name if isinstance(plan, Job) else plan.name or plan.title for plan in plans]
    )
    runs = []
    for name, plan in zip(names, plans, strict=True):
        result, job = (simulate(plan, engine).result, plan) if isinstance(plan, Job) else (plan, None)
        runs.append(RunReport._of(replace(result, name=name), job or getattr(plan, "_job", None), engine))
        if progress:
            progress(len(runs), len(plans))
    return ComparisonReport._of(compare_results(runs))


def _plan(
    source: CaseSource | RunResult, overrides: Mapping[str, Any], variant: Mapping[str, Any], alone: bool
) -> Job | RunResult:
    if not isinstance(source, RunResult):
        return variant_job(source, overrides, variant, alone)
    return (
        variant_job(source.case | source.schedule, overrides, variant, alone)
        if overrides or variant
        else source
    )
