"""`cubevec.run`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cubevec.analysis.result import RunResult
from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource, load_job
from cubevec.ops.settings import Job
from cubevec.runner.record import Cores, Window
from cubevec.runner.simulate import Simulation, simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RunReport(RunResult):
    """A result that prints, shows in a notebook, plots and saves itself."""

    _job: Job | None = None
    _engine = "auto"

    @classmethod
    def _of(cls, result: RunResult, job: Job | None = None, engine: str = "auto") -> Self:
        report = cls(**{field.name: getattr(result, field.name) for field in fields(result)})
        report._job, report._engine = job, engine
        return report

    def figure(self, name: str = "timeline", *, cores: Cores = None, window_us: Window = None) -> "Figure":
        """A Matplotlib figure: timeline, utilization, blocks, waits, stalls, memory or roofline."""
        from cubevec.report.run_files import RunFiles

        return RunFiles(self._simulation(), cores, window_us).figure(name)

    def save(
        self, out: str | Path, *, plot_format: str = "png", cores: Cores = None, window_us: Window = None
    ) -> list[Path]:
        """Write what `--out` writes. `cores` and `window_us` choose the instructions that are kept."""
        from cubevec.report.run_files import RunFiles

        return RunFiles(self._simulation(), cores, window_us).write(Path(out), plot_format)

    def __str__(self) -> str:
        from cubevec.report.run_tables import run_heading, run_sections
        from cubevec.report.terminal import plain_text, render_report

        title, verdict, subtitle = run_heading(self)
        return plain_text(render_report(title, verdict, run_sections(self), subtitle))

    def __repr__(self) -> str:
        return f"<RunReport {self.name or self.title!r} on {self.chip}: {self.time_us:g} us, bound by {self.bound}>"

    def _repr_html_(self) -> str:
        from cubevec.report.document import Plot, Section
        from cubevec.report.page import html_fragment
        from cubevec.report.run_plots import stalls_figure
        from cubevec.report.run_tables import run_heading, run_sections

        title, verdict, subtitle = run_heading(self)
        sections = [*run_sections(self), Section("", [Plot(stalls_figure(self))])]
        return html_fragment(title, verdict, sections, subtitle)

    def _simulation(self) -> Simulation:
        """Simulated again, so that a result stays small."""
        job = self._job or load_job(self.case | self.schedule)
        again = simulate(job, self._engine)
        if again.result.time_us != self.time_us:
            raise InputError(
                f"{self.name or self.title}: its inputs now give {again.result.time_us:g} us, not the stored "
                f"{self.time_us:g} us, so it has no timeline; run it again"
            )
        return replace(again, result=self)


def run(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    **settings: Any,
) -> RunReport:
    """Simulate one case: a bundled workload's name, a file, or a mapping of its keys.

    `settings` override case and schedule keys (`m=16`); chip keys go as `**{"chip.clock_mhz": 2000}`.
    """
    job = load_job(case, {"chip": chip, **settings})
    report = RunReport._of(simulate(job, engine).result, job, engine)
    if out is not None:
        report.save(out)
    return report
