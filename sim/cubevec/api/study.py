"""`cubevec.study`."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import flatten
from cubevec.importers.study_file import SectionSpec, StudyFile, StudySource, load_study, spelled
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.grid.plan import StudyOverrides
from cubevec.studies.grid.result import StudyResult
from cubevec.studies.grid.run import run_study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cubevec.report.document import Section as ReportSection

_MOST_SHOWN_ROWS = 60


class StudyReport(StudyResult):
    """A result that prints, shows in a notebook, plots and saves itself."""

    @classmethod
    def _of(cls, result: StudyResult, out: str | Path | None) -> Self:
        report = cls(**{field.name: getattr(result, field.name) for field in fields(result)})
        if out is not None:
            report.save(out)
        return report

    def figure(self, name: str | None = None) -> "Figure":
        """A Matplotlib figure, by its file's name without the suffix; by default the first."""
        from cubevec.report.study.contents import charts
        from cubevec.report.study.plots import draw_chart

        known = charts(self)
        if not known:
            raise InputError(f"{self.name} has no figure; vary a key")
        if name is not None and name not in known:
            raise InputError(f"figure: '{name}' is not known; {suggestion(name, known)}")
        return draw_chart(known[name or next(iter(known))])

    def save(
        self, out: str | Path, *, table_format: str | None = None, plot_format: str = "png"
    ) -> list[Path]:
        """Write what `--out` writes."""
        from cubevec.report.study.files import write_study

        return write_study(self, Path(out), table_format, plot_format)

    def __str__(self) -> str:
        from cubevec.report.terminal import plain_text, render_report

        return plain_text(render_report(self.title, "", self._contents(with_plots=False)))

    def __repr__(self) -> str:
        return f"<StudyReport {self.name!r}: {sum(len(section.rows) for section in self.sections):,} points>"

    def _repr_html_(self) -> str:
        from cubevec.report.page import html_fragment

        return html_fragment(self.title, "", self._contents(with_plots=True))

    def _contents(self, with_plots: bool) -> list["ReportSection"]:
        from cubevec.report.study.contents import contents
        from cubevec.report.study.files import drawn_charts

        plots = drawn_charts(self, "png") if with_plots else {}
        return contents(self, plots, "", _MOST_SHOWN_ROWS)


def study(
    name: StudySource,
    /,
    *,
    chip: ChipSource | None = None,
    vary: Mapping[str, Any] | None = None,
    sections: str | Iterable[str] = (),
    out: str | Path | None = None,
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: str | Path | bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> StudyReport:
    """Run a study: a bundled one's name, a file, or a mapping of its keys.

    `chip`, `settings` and `vary` override it; `sections` picks some. `store` is a folder for finished
    points, True for the user's cache, or False.
    """
    file = load_study(name)
    result = run_study(
        file,
        chosen_sections(file, sections),
        overrides_of(chip, settings, vary),
        Workers(workers, scheduler, store),
        engine,
        progress,
    )
    return StudyReport._of(result, out)


def chosen_sections(file: StudyFile, names: str | Iterable[str]) -> dict[str, SectionSpec]:
    """Those named, or else all."""
    sections, wanted = file.study.all_sections(), [names] if isinstance(names, str) else list(names)
    for name in wanted:
        if name not in sections:
            raise InputError(f"--section: '{name}' is not in {file.name}; {suggestion(name, sections)}")
    return {name: section for name, section in sections.items() if name in wanted or not wanted}


def overrides_of(
    chip: ChipSource | None, settings: Mapping[str, Any], vary: Mapping[str, Any] | None
) -> StudyOverrides:
    """The arguments that change a study."""
    fixed = flatten(settings) | ({} if chip is None else {"chip": chip})
    return StudyOverrides(fixed, spelled(vary or {}, "--vary"))
