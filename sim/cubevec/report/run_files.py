"""What `run --out` writes: the result, its inputs, plots, a page and a trace."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from matplotlib.figure import Figure

from cubevec.analysis.activity import activity
from cubevec.errors import InputError, suggestion
from cubevec.report import run_plots, run_tables, time_plots
from cubevec.report.case_file import case_file, self_contained
from cubevec.report.document import Code, Part, Plot, Section, Viewer
from cubevec.report.energy_text import energy_sections
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.report.page import html_page
from cubevec.report.style import check_plot_format, figure_bytes
from cubevec.report.trace import trace_json
from cubevec.report.viewer_data import viewer_data
from cubevec.runner.record import Cores, Window, chosen_pipes, record, window_in_ps
from cubevec.runner.simulate import Simulation

PAGE = "report.html"
_MOST_EVENTS = 100_000  # under 2 MB of the page, and about 20 MB of trace


class RunFiles:
    """A simulation, recorded once for all that is drawn from it."""

    def __init__(self, simulation: Simulation, cores: Cores = None, window_us: Window = None) -> None:
        self._result = result = simulation.result
        self._chosen = chosen_pipes(simulation.run.program.pipes, cores)
        self._window_ps = window_in_ps(window_us, simulation.run.time_ps)
        self._run = run = record(simulation, _MOST_EVENTS, cores, window_us)
        self._activity = series = activity(run)
        self._case_file = case_file(self_contained(result.case), result.schedule)
        self._drawers: dict[str, Callable[[], Figure]] = {
            "timeline": lambda: time_plots.timeline_figure(result, series),
            "utilization": lambda: time_plots.utilization_figure(result, series),
            "blocks": lambda: time_plots.blocks_figure(result, run),
            "waits": lambda: time_plots.waits_figure(result, run),
            "stalls": lambda: run_plots.stalls_figure(result),
            "memory": lambda: time_plots.memory_figure(result, series),
            "roofline": lambda: run_plots.roofline_figure([result]),
        }

    def figure(self, name: str) -> Figure:
        """One of the plots."""
        if name not in self._drawers:
            raise InputError(f"plot: '{name}' is not known; {suggestion(name, self._drawers)}")
        return self._drawers[name]()

    def write(self, folder: Path, plot_format: str) -> list[Path]:
        """Write every file, and return their paths."""
        plot_format = check_plot_format(plot_format)
        paths = [
            write_file(folder / "result.json", json_text(self._result.to_dict())),
            write_file(folder / "case.yaml", self._case_file),
        ]
        plots = {name: figure_bytes(self.figure(name), plot_format) for name in self._drawers}
        paths += [write_file(folder / f"{name}.{plot_format}", content) for name, content in plots.items()]
        trace = trace_json(self._result, self._run, self._activity, self._chosen, self._window_ps)
        return [
            *paths,
            write_file(folder / "trace.json", trace),
            write_file(folder / PAGE, self._page(plots)),
        ]

    @cached_property
    def viewer(self) -> Viewer:
        """The timeline that zooms and pans."""
        return Viewer(viewer_data(self._run, self._activity, self._chosen, self._window_ps))

    def _page(self, plots: dict[str, bytes]) -> str:
        result = self._result
        title, verdict, subtitle = run_tables.run_heading(result)
        stalls: list[Part] = [
            run_tables.pipes_table(result),
            run_tables.stalls_table(result),
        ]
        repeat = "Save this as case.yaml and repeat the run with: cubevec run case.yaml"
        sections = [
            Section("", [run_tables.figures_table(result), Plot(plots["stalls"])]),
            run_tables.validation_section([result]),
            Section("Timeline", [self.viewer, self._detail_note()]),
            Section("Where each pipe's time goes", stalls),
            Section("Critical path", [run_tables.critical_path_text(result)]),
            Section("Utilisation", [Plot(plots["utilization"])]),
            Section("Traffic and buffers", [Plot(plots["memory"]), run_tables.buffers_text(result)]),
            *energy_sections(result),
            Section("Roofline", [Plot(plots["roofline"])]),
            Section("Blocks", [Plot(plots["blocks"])]),
            Section("Inputs", [repeat, Code(self._case_file), *run_tables.upcast_text(result)]),
        ]
        return html_page(title, verdict, sections, subtitle)

    def _detail_note(self) -> str:
        assert self._run.timeline
        kept = sum(map(len, self._run.timeline.events))
        total = kept + int(self._run.timeline.dropped_events.sum())
        whole = self._window_ps == (0, self._run.time_ps)
        where = "the run" if whole else "the window"
        if kept == total:
            return f"The page holds all {total:,} transfers and computations of {where}."
        return (
            f"The page holds {kept:,} of the {total:,} transfers and computations of {where}: each chosen pipe's "
            "earliest, and most for the first core of each kind. The rest are summarised. Every figure counts them all."
        )
