"""One run: its summary, and with a recording of it also its timeline, plots and trace."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cubevec.analysis import words
from cubevec.analysis.activity import Activity, activity
from cubevec.analysis.result import Cores, RunResult, Window
from cubevec.engine.results import Run
from cubevec.errors import InputError, suggestion
from cubevec.importers.case_file import load_job
from cubevec.program.format import Records
from cubevec.report import plots, run_tables
from cubevec.report.case_file import case_file, self_contained
from cubevec.report.document import Code, Document, Plot, Section, Viewer
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.trace import trace_json
from cubevec.report.viewer_data import viewer_data
from cubevec.runner.record import chosen_pipes, record, window_in_ps
from cubevec.runner.simulate import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_EVENTS = 100_000  # under 2 MB of the page, and about 20 MB of trace


@dataclass(frozen=True)
class RecordedRun:
    """A run, recorded once for all that is drawn from it."""

    run: Run
    series: Activity
    chosen: Records
    """Whether each pipe's instructions were asked for."""
    window_ps: tuple[int, int]


def document(result: RunResult, recorded: RecordedRun | None = None) -> Document:
    """The summary; with a recording, the whole page."""
    what = f"{result.title} on {result.chip}"
    schedule = [words.settings_text(result.schedule), run_tables.buffers_text(result)]
    sections = [
        Section(
            "", [run_tables.figures_table(result), Plot(lambda: plots.stalls_figure(result), name="stalls")]
        ),
        Section("Where each pipe's time goes", [run_tables.pipes_table(result)]),
        Section("Critical path", [run_tables.critical_path_text(result)]),
        run_tables.energy_section(result),
        Section("Schedule", [*schedule, run_tables.upcast_text(result.fp8_upcast)]),
        Section("", [result.validation]),
    ]
    if recorded:
        drawn = _plots(result, recorded)
        viewer = Viewer(viewer_data(recorded.run, recorded.series, recorded.chosen, recorded.window_ps))
        repeat = "Save this as case.yaml and repeat the run with: cubevec run case.yaml"
        sections.insert(1, Section("Timeline", [viewer, _detail_note(recorded)]))
        sections += [
            Section("Stalls", [run_tables.stalls_table(result)]),
            Section("Utilisation", [drawn["utilization"]]),
            Section("Traffic and buffers", [drawn["memory"]]),
            Section("Roofline", [drawn["roofline"]]),
            Section("Blocks", [drawn["blocks"]]),
            Section("Inputs", [repeat, Code(_case_text(result))]),
        ]
    verdict = f"{words.microseconds(result.time_us)}. {result.verdict}"
    return Document(result.name or what, verdict, sections, what if result.name else "")


def files(
    result: RunResult, out: Path, plot_format: str, cores: Cores = None, window_us: Window = None
) -> Files:
    """The result, its inputs, the plots, a page and a trace."""
    recorded = _recorded(result, cores, window_us)
    yield out / "result.json", json_text(result)
    yield out / "case.yaml", _case_text(result)
    for name in ("timeline", "waits"):  # on the page, the viewer shows both
        yield out / f"{name}.{plot_format}", _plots(result, recorded)[name].image(plot_format)
    yield (
        out / "trace.json",
        trace_json(result, recorded.run, recorded.series, recorded.chosen, recorded.window_ps),
    )
    yield from page_files(document(result, recorded), out, plot_format)


def figure(result: RunResult, name: str, cores: Cores, window_us: Window) -> "Figure":
    """One of the plots."""
    known = _plots(result, _recorded(result, cores, window_us))
    if name not in known:
        raise InputError(f"plot: '{name}' is not known; {suggestion(name, known)}")
    return known[name].draw()


def _recorded(result: RunResult, cores: Cores, window_us: Window) -> RecordedRun:
    """Simulated again, so that a result stays small."""
    again = simulate(getattr(result, "_job", None) or load_job(result.case | result.schedule))
    if again.result.time_us != result.time_us:
        raise InputError(
            f"{result.name or result.title}: its inputs now give {again.result.time_us:g} us, not the stored "
            f"{result.time_us:g} us, so it has no timeline; run it again"
        )
    chosen, window_ps = (
        chosen_pipes(again.run.program.pipes, cores),
        window_in_ps(window_us, again.run.time_ps),
    )
    run = record(again, _MOST_EVENTS, chosen, window_ps)
    return RecordedRun(run, activity(run), chosen, window_ps)


def _plots(result: RunResult, recorded: RecordedRun) -> dict[str, Plot]:
    drawers = {
        "timeline": lambda: plots.timeline_figure(result, recorded.series),
        "utilization": lambda: plots.utilization_figure(result, recorded.series),
        "blocks": lambda: plots.blocks_figure(result, recorded.run),
        "waits": lambda: plots.waits_figure(result, recorded.run),
        "stalls": lambda: plots.stalls_figure(result),
        "memory": lambda: plots.memory_figure(result, recorded.series),
        "roofline": lambda: plots.roofline_figure([result]),
    }
    return {name: Plot(draw, name=name) for name, draw in drawers.items()}


def _case_text(result: RunResult) -> str:
    return case_file(self_contained(result.case), result.schedule)


def _detail_note(recorded: RecordedRun) -> str:
    timeline = recorded.run.timeline
    assert timeline
    kept = sum(map(len, timeline.events))
    total = kept + int(timeline.dropped_events.sum())
    where = "the run" if recorded.window_ps == (0, recorded.run.time_ps) else "the window"
    if kept == total:
        return f"The page holds all {total:,} transfers and computations of {where}."
    return (
        f"The page holds {kept:,} of the {total:,} transfers and computations of {where}: each chosen pipe's "
        "earliest, and most for the first core of each kind. The rest are summarised. Every figure counts them all."
    )
