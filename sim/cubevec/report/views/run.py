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
from cubevec.report.case_file import inputs_text, repeat_section
from cubevec.report.document import Document, Plot, Section, Viewer
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.trace import trace_json
from cubevec.report.viewer_data import viewer_data
from cubevec.runner.record import chosen_pipes, record, window_in_ps
from cubevec.runner.simulate import simulate
from cubevec.studies.repeating import CASE_FILE, RESULT_FILE, located_case

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_EVENTS = 100_000  # under 2 MB of the page, and about 20 MB of trace
_PLOTS = {
    "timeline": "How busy each pipe of each core is over time",
    "utilization": "How busy the pipes, L2 and HBM are over time",
    "blocks": "Which core runs which block, and when",
    "waits": "One core's first instructions, and what each waits for",
    "stalls": "Each pipe's time by cause, and the critical path by resource",
    "memory": "Traffic to L2 and HBM, and how full each buffer is, over time",
    "roofline": "The run's rate of arithmetic against the peaks of the cube, the vector unit and HBM",
}
_VECTOR_WORK = "Work on the vector unit counts as the FP32 multiplications that would take as long."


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
    stalls = Plot(lambda: plots.stalls_figure(result), _PLOTS["stalls"], "stalls")
    sections = [
        Section("", [words.range_text(result.time_range_us), *result.advice]),
        Section("", [run_tables.figures_table(result), stalls]),
        Section("Where each pipe's time goes", [run_tables.pipes_table(result)]),
        Section("Critical path", [run_tables.critical_path_text(result)]),
        run_tables.energy_section(result),
        Section(
            "Schedule",
            [*schedule, words.author_text(result.schedule), run_tables.upcast_text(result.fp8_upcast)],
        ),
        Section("", [result.validation]),
    ]
    if recorded:
        drawn = _plots(result, recorded)
        viewer = Viewer(viewer_data(recorded.run, recorded.series, recorded.chosen, recorded.window_ps))
        sections.insert(2, Section("Timeline", [viewer, _detail_note(recorded)]))
        sections += [
            Section("Stalls", [run_tables.stalls_table(result)]),
            Section("Utilisation", [drawn["utilization"]]),
            Section("Traffic and buffers", [drawn["memory"]]),
            Section("Roofline", [drawn["roofline"], _VECTOR_WORK]),
            Section("Blocks", [drawn["blocks"]]),
            repeat_section(result),
        ]
    verdict = f"{words.microseconds(result.time_us)}. {result.verdict}"
    return Document(result.name or what, verdict, sections, what if result.name else "")


def files(
    result: RunResult,
    out: Path,
    plot_format: str,
    cores: Cores = None,
    window_us: Window = None,
    back: str = "",
) -> Files:
    """The result, its inputs, the plots, a page and a trace."""
    recorded = _recorded(result, cores, window_us)
    yield out / RESULT_FILE, json_text(result)
    yield out / CASE_FILE, inputs_text(result)
    for name in ("timeline", "waits"):  # on the page, the viewer shows both
        yield out / f"{name}.{plot_format}", _plots(result, recorded)[name].image(plot_format)
    yield (
        out / "trace.json",
        trace_json(result, recorded.run, recorded.series, recorded.chosen, recorded.window_ps),
    )
    yield from page_files(document(result, recorded)._replace(back=back), out, plot_format)


def figure(result: RunResult, name: str, cores: Cores, window_us: Window) -> "Figure":
    """One of the plots."""
    known = _plots(result, _recorded(result, cores, window_us))
    if name not in known:
        raise InputError(f"plot: '{name}' is not known; {suggestion(name, known)}")
    return known[name].draw()


def _recorded(result: RunResult, cores: Cores, window_us: Window) -> RecordedRun:
    """Simulated again, so that a result stays small."""
    again = simulate(getattr(result, "_job", None) or load_job(located_case(result) | result.schedule))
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
        "waits": lambda: plots.waits_figure(result, recorded.run, recorded.window_ps),
        "stalls": lambda: plots.stalls_figure(result),
        "memory": lambda: plots.memory_figure(result, recorded.series),
        "roofline": lambda: plots.roofline_figure([result]),
    }
    return {name: Plot(draw, _PLOTS[name], name) for name, draw in drawers.items()}


def _detail_note(recorded: RecordedRun) -> str:
    timeline = recorded.run.timeline
    assert timeline
    kept = sum(map(len, timeline.events))
    total = kept + int(timeline.dropped_events.sum())
    whole = recorded.window_ps == (0, recorded.run.time_ps)
    where = "of the run" if whole else "that run or wait in the window"
    if kept == total:
        return f"The page holds all {total:,} transfers and computations {where}."
    return (
        f"The page holds {kept:,} of the {total:,} transfers and computations {where}: each chosen pipe's "
        "earliest, and most for the first core of each kind. The rest are summarised. Every figure counts them all."
    )
