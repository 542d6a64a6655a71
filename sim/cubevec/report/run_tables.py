"""The tables that describe one run, or several side by side."""

from collections.abc import Callable, Mapping, Sequence

from cubevec.analysis import words
from cubevec.analysis.result import Figures, RunResult
from cubevec.report.document import Bullets, Section, TextTable
from cubevec.report.energy_text import energy_sections
from cubevec.studies.compare import Comparison
from cubevec.studies.differences import setting_text, settings_of, stage_times_us

_Row = list[str]
_LONGEST_SETTING = 60
_MOST_STAGE_COLUMNS = 5

_FIGURES: dict[str, Callable[[Figures], str]] = {
    "time (us)": lambda run: words.figure(run.time_us, 4),
    "cycles": lambda run: f"{run.cycles:,}",
    "TFLOP/s": lambda run: words.figure(run.tflops),
    "bound by": lambda run: run.bound,
    "cube busy": lambda run: words.percent(run.utilization["cube"]),
    "cube useful": lambda run: words.percent(run.cube_useful_share),
    "load imbalance": lambda run: f"{run.load_imbalance:.2f}x",
    "HBM read": lambda run: words.traffic(run.hbm_read_bytes),
    "  to fill lines": lambda run: words.traffic(run.hbm_fill_bytes),
    "HBM written": lambda run: words.traffic(run.hbm_write_bytes),
    "HBM GB/s": lambda run: words.figure(run.hbm_bytes / run.time_us / 1e3),
    "HBM busy": lambda run: words.percent(run.utilization["hbm"]),
    "L2 read": lambda run: words.traffic(run.l2_read_bytes),
    "L2 written": lambda run: words.traffic(run.l2_write_bytes),
    "L2 hit rate": lambda run: words.percent(run.l2_hit_rate),
    "L2 busy": lambda run: words.percent(run.utilization["l2"]),
}
_WORK = ("useful", "padding", "overhead")
_SHORT_WAITS = {
    "wait_hbm": "HBM",
    "wait_l2": "L2",
    "wait_link": "link",
    "wait_on_chip": "on-chip copy",
    "wait_compute": "compute",
    "wait_buffer": "free buffer",
    "wait_core": "other core",
}


def run_heading(run: RunResult) -> tuple[str, str, str]:
    """The title, the verdict and the subtitle."""
    what = f"{run.title} on {run.chip}"
    return run.name or what, f"{words.microseconds(run.time_us)}. {run.verdict}", what * bool(run.name)


def run_sections(run: RunResult) -> list[Section]:
    """The summary of one run."""
    return [
        Section("", [figures_table(run)]),
        Section("Where each pipe's time goes", [pipes_table(run)]),
        Section("Critical path", [critical_path_text(run)]),
        *energy_sections(run),
        Section("Schedule", [_schedule_text(run), buffers_text(run), *upcast_text(run)]),
        validation_section([run]),
    ]


def comparison_title(comparison: Comparison) -> str:
    """What the runs have in common."""
    titles, chips = {run.title for run in comparison.runs}, {run.chip for run in comparison.runs}
    what = titles.pop() if len(titles) == 1 else f"{len(comparison.runs)} runs"
    return f"{what} on {chips.pop()}" if len(chips) == 1 else what


def comparison_sections(comparison: Comparison) -> list[Section]:
    """The runs side by side, then why they differ."""
    runs = comparison.runs
    return [Section("", [side_by_side_table(runs)]), *why_sections(comparison), validation_section(runs)]


def validation_section(runs: Sequence[RunResult]) -> Section:
    """How far the figures can be trusted."""
    return Section("", list(dict.fromkeys(run.validation for run in runs)))


def why_sections(comparison: Comparison) -> list[Section]:
    """For each run but the baseline, the reasons."""
    several = len(comparison.differences) > 1
    upcasts = dict.fromkeys(line for run in comparison.runs for line in upcast_text(run))
    reasons = [
        Section(f"Why {each.name} differs", [*[each.verdict] * several, Bullets(each.reasons)])
        for each in comparison.differences
    ]
    return reasons + [Section("What FP8 does to the weights", list(upcasts))] * bool(upcasts)


def figures_table(run: RunResult) -> TextTable:
    """The whole run and each of its longest stages."""
    stages = [run.stages[number] for number in longest_stages(run, _MOST_STAGE_COLUMNS)]
    totals = [run] * (len(run.stages) > 1)
    rows = _figure_rows([*totals, *stages])
    for name in ("cores", "blocks"):
        rows.append([name, *[""] * len(totals), *(f"{getattr(stage, name):,}" for stage in stages)])
    left_out = len(stages) < len(run.stages)
    note = f"The {len(stages)} longest of {len(run.stages)} stages; the JSON has them all." * left_out
    return TextTable(["", *["total"] * len(totals), *(stage.name for stage in stages)], rows, note=note)


def longest_stages(run: RunResult, most: int) -> list[int]:
    """Their numbers, in the order in which they run."""
    return sorted(sorted(range(len(run.stages)), key=lambda number: -run.stages[number].time_us)[:most])


def pipes_table(run: RunResult) -> TextTable:
    """Each pipe's busy share, and its time by cause."""
    rows = []
    for label in used_pipes([run]):
        shares = {cause: time_us / run.time_us for cause, time_us in run.stalls_us[label].items()}
        waits = {name: shares[cause] for cause, name in _SHORT_WAITS.items()}
        rest = {name: shares[name] for name in ("launch", "tail", "unused")}
        work = [run.pipe_utilization[label], *(shares[cause] for cause in _WORK)]
        rows.append([label, *map(words.percent, work), _listed(waits | rest)])
    note = (
        "Shares of the run's time, as means over cores; from useful on, a row adds up to 100%. "
        "Busy is any time that an instruction holds the pipe, even while memory serves it; "
        "useful is what the wanted work alone would take."
    )
    return TextTable(["pipe", "busy", *_WORK, "waiting for, or idle"], rows, (0, 5), note)


def stalls_table(run: RunResult) -> TextTable:
    """Every cause that occurs, for each pipe, in microseconds."""
    labels = used_pipes([run])
    rows = [
        [name, *(words.figure(run.stalls_us[label][cause]) for label in labels)]
        for cause, name in words.CAUSES.items()
        if any(run.stalls_us[label][cause] for label in labels)
    ]
    return TextTable(
        ["time (us)", *labels], rows, note=f"Each column adds up to {words.microseconds(run.time_us)}."
    )


def critical_path_text(run: RunResult) -> str:
    """The resources on it, longest first."""
    path = sorted(run.critical_path_us.items(), key=lambda pair: -pair[1])
    shown = [(name, time_us) for name, time_us in path if time_us >= 0.005 * run.time_us]
    return ", ".join(f"{name} {words.figure(us)} us ({us / run.time_us:.0%})" for name, us in shown)


def _schedule_text(run: RunResult) -> str:
    """The schedule used, as `--set` would take it."""
    return " ".join(f"{key}={setting_text(value).replace(', ', ',')}" for key, value in run.schedule.items())


def buffers_text(run: RunResult) -> str:
    """What the tiles take of each buffer."""
    used = ", ".join(f"{name} {_of_capacity(run, name)}" for name in run.peak_buffer_bytes)
    return f"Its tiles take {used or 'no buffer'}."


def upcast_text(run: RunResult) -> list[str]:
    """What FP8 does to the case's own weights, if it names any."""
    if run.fp8_upcast is None:
        return []
    from cubevec.report.check_text import upcast_sentence

    return [upcast_sentence(run.fp8_upcast)]


def side_by_side_table(runs: Sequence[RunResult]) -> TextTable:
    """One column for each run."""
    figures = _figure_rows(runs)
    stages = [stage_times_us(run) for run in runs]
    stage_names = _keys(stages)
    rows = [
        figures[0],
        *(
            [f"  {name}", *(words.figure(times[name], 4) if name in times else "" for times in stages)]
            for name in stage_names * (len(stage_names) > 1)
        ),
        ["speed-up", *(f"{runs[0].time_us / run.time_us:.2f}x" for run in runs)],
        *figures[1:],
        *_energy_rows(runs),
        *_pipe_rows(runs),
        *_buffer_rows(runs),
        *_setting_rows(runs),
    ]
    return TextTable(["", *(run.name for run in runs)], rows)


def used_pipes(runs: Sequence[RunResult]) -> list[str]:
    """The labels of pipes that any of the runs gives work."""
    labels = _keys([run.stalls_us for run in runs])
    return [
        label
        for label in labels
        if any(run.stalls_us.get(label, {}).get(cause) for run in runs for cause in _WORK)
    ]


def _figure_rows(columns: Sequence[Figures]) -> list[_Row]:
    rows = [[name, *map(cell, columns)] for name, cell in _FIGURES.items()]
    return [row for row in rows if not row[0].startswith(" ") or set(row[1:]) != {"0 B"}]


def _energy_rows(runs: Sequence[RunResult]) -> list[_Row]:
    rows = [
        ["energy (mJ)", *(words.figure(run.energy_uj / 1e3) if run.energy_uj else "" for run in runs)],
        ["mean power (W)", *(words.figure(run.mean_power_w) if run.mean_power_w else "" for run in runs)],
    ]
    return [row for row in rows if any(row[1:])]


def _pipe_rows(runs: Sequence[RunResult]) -> list[_Row]:
    return [
        [
            f"{label} busy",
            *(words.percent(run.pipe_utilization[label]) if label in run.stalls_us else "" for run in runs),
        ]
        for label in used_pipes(runs)
    ]


def _buffer_rows(runs: Sequence[RunResult]) -> list[_Row]:
    names = _keys([run.peak_buffer_bytes for run in runs])
    rows = [[f"{name} used", *(_of_capacity(run, name) for run in runs)] for name in names]
    return [row for row in rows if len(set(row[1:])) > 1]


def _setting_rows(runs: Sequence[RunResult]) -> list[_Row]:
    settings = [settings_of(run) for run in runs]
    rows = [[key, *(setting_text(each.get(key, "")) for each in settings)] for key in _keys(settings)]
    return [list(map(_shortened, row)) for row in rows if len(set(row[1:])) > 1]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_SETTING else text[: _LONGEST_SETTING - 3] + "..."


def _of_capacity(run: RunResult, name: str) -> str:
    if name not in run.peak_buffer_bytes:
        return ""
    used = words.capacity(run.peak_buffer_bytes[name]).removesuffix(" KiB")
    return f"{used} of {words.capacity(run.buffer_capacity_bytes[name])}"


def _listed(shares: Mapping[str, float]) -> str:
    """Largest first; those under 1% are gathered."""
    named = sorted((name for name in shares if shares[name] >= 0.01), key=lambda name: -shares[name])
    rest = sum(shares[name] for name in shares if name not in named)
    return ", ".join(
        [f"{name} {shares[name]:.0%}" for name in named] + [f"rest {rest:.0%}"] * (rest >= 0.005)
    )


def _keys(mappings: Sequence[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))
