"""A few runs side by side, and why they differ."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from cubevec.analysis import words
from cubevec.analysis.result import RunResult
from cubevec.arithmetic import GIB
from cubevec.graph.program.result import ProgramResult
from cubevec.graph.result import GraphResult, WorkloadResult
from cubevec.progress import Progress
from cubevec.report import plots, run_tables
from cubevec.report.case_file import command_part
from cubevec.report.document import Bullets, Document, FileLinks, Part, Plot, Section, TextTable
from cubevec.report.files import PAGE, Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.kernel_lines import kernel_section
from cubevec.report.labels import cut_in_middle, without_shared
from cubevec.studies.compare import ComparisonReport
from cubevec.studies.differences import settings_of, stage_times_us
from cubevec.studies.repeating import stored_folder

_LONGEST_FOLDER = _LONGEST_SETTING = 60


def document(comparison: ComparisonReport, pages: Mapping[str, str] | None = None) -> Document:
    """The summary; with the `pages` of the runs that have one, the whole page."""
    runs = comparison.runs
    kernels = [run for run in runs if isinstance(run, RunResult)]
    upcasts = dict.fromkeys(run_tables.upcast_text(run.fp8_upcast) for run in kernels)
    times = Plot(
        lambda: plots.comparison_figure(runs),
        "Each run's time by stage, and its critical path by resource",
        "comparison",
    )
    sections = [
        Section("", [times]),
        *_explanations(comparison),
        Section("Side by side", [_side_by_side(runs)]),
        *(
            kernel_section(kernel, whole=False, name=f"{run.name}: {kernel.name}")
            for run in runs
            for kernel in (run.kernels[:1] if isinstance(run, ProgramResult) else ())
        ),
        Section("What FP8 does to the weights", list(upcasts)),
        Section("", list(dict.fromkeys(run.validation for run in runs))),
    ]
    if pages is not None:
        sections.append(Section("Each run's own page", [FileLinks(list(pages.items()))]))
        if kernels:
            stalls = Plot(lambda: plots.comparison_stalls_figure(kernels), "Each run's time by cause")
            roofline = Plot(lambda: plots.roofline_figure(kernels), "Each run under its chip's roofs")
            sections += [Section("Stalls", [stalls]), Section("Roofline", [roofline])]
        sections.append(Section("Repeat a run", [part for run in runs for part in _repeat_parts(run)]))
    titles, chips = {run.title for run in runs}, {run.chip for run in runs}
    what = titles.pop() if len(titles) == 1 else f"{len(runs)} runs"
    return Document(f"{what} on {chips.pop()}" if len(chips) == 1 else what, comparison.verdict, sections)


def files(comparison: ComparisonReport, out: Path, plot_format: str, progress: Progress | None) -> Files:
    """Its JSON, plot and page, and a folder for each run but those that were read from a file."""
    stored = {run.name: page for run in comparison.runs if (page := _stored_page(run))}
    drawable = [run for run in comparison.runs if isinstance(run, GraphResult) or hasattr(run, "_job")]
    own = [run for run in drawable if run.name not in stored]
    names = [run.name for run in own]
    folders = dict(zip(names, folder_names(names), strict=True))
    pages = {name: Path(os.path.relpath(page, out.resolve())).as_posix() for name, page in stored.items()}
    pages |= {name: f"{folder}/{PAGE}" for name, folder in folders.items()}
    yield out / "comparison.json", json_text(comparison)
    yield from page_files(document(comparison, pages), out, plot_format)
    for done, run in enumerate(own, 1):
        yield from run._viewer().files(
            run, out / folders[run.name], plot_format, back="Back to the comparison"
        )
        if progress:
            progress(done, len(own))


def folder_names(names: Sequence[str]) -> list[str]:
    """A plain, distinct folder name for each run. With no dot in it, it cannot be one of the files."""
    folders: list[str] = []
    for name in names:
        folder = re.sub(r"[^\w-]+", "-", name)[-_LONGEST_FOLDER:].strip("-") or "run"
        while folder.casefold() in (taken.casefold() for taken in folders):
            folder += f"-{len(folders) + 1}"
        folders.append(folder)
    return folders


def _stored_page(run: WorkloadResult) -> Path | None:
    folder = stored_folder(run)
    return folder / PAGE if folder and (folder / PAGE).is_file() else None


def _repeat_parts(run: WorkloadResult) -> list[Part]:
    """Only a stored run's own page knows the plugins that it needs."""
    return [f"{run.name}: see its own page."] if _stored_page(run) else [f"{run.name}:", command_part(run)]


def _explanations(comparison: ComparisonReport) -> Iterator[Section]:
    """A section for each run that differs from the baseline, and one for all that tie with it."""
    several = len(comparison.differences) > 1
    for each in comparison.differences:
        if not each.ties:
            yield Section(
                f"Why {each.name} differs", [each.verdict if several else "", Bullets(each.reasons)]
            )
    ties = [each for each in comparison.differences if each.ties]
    changed = [reason for each in ties if each.changed for reason in each.reasons]
    alike = [f"{each.name}: {reason}" for each in ties if not each.changed for reason in each.reasons]
    reasons = Bullets([*sorted(dict.fromkeys(changed), key=changed.count), *alike])  # the general ones last
    if len(ties) == len(comparison.differences):
        yield Section("Why they tie", [reasons])
    else:
        yield Section(
            f"What ties with {comparison.runs[0].name}", [*(each.verdict for each in ties), reasons]
        )


def _side_by_side(runs: Sequence[WorkloadResult]) -> TextTable:
    """One column for each run."""
    time_row, *figure_rows = run_tables.figure_rows(runs)
    stages = [{f"  {name}": words.figure(us, 4) for name, us in stage_times_us(run).items()} for run in runs]
    stage_rows = _rows(stages)
    if not isinstance(runs[0], RunResult):
        first_us = stage_times_us(runs[0])
        stage_rows.sort(key=lambda row: -first_us.get(row[0].strip(), 0))
    settings = ({key: words.setting_text(value) for key, value in settings_of(run).items()} for run in runs)
    differing = [row for row in (*_rows(map(_buffers, runs)), *_rows(settings)) if len(set(row[1:])) > 1]
    rows = [
        time_row,
        *(stage_rows if len(stage_rows) > 1 else ()),
        ["speed-up", *(f"{runs[0].time_us / run.time_us:.2f}x" for run in runs)],
        *figure_rows,
        *_rows(map(_costs, runs)),
        *_rows(_busy_pipes(run, runs) for run in runs),
        *([label, *_shortened(cells)] for label, *cells in differing),
    ]
    return TextTable(["", *(run.name for run in runs)], rows, sortable=False)


def _rows(columns: Iterable[Mapping[str, str]]) -> list[list[str]]:
    """A row for each label that any column has."""
    listed = list(columns)
    labels = dict.fromkeys(label for column in listed for label in column)
    return [[label, *(column.get(label, "") for column in listed)] for label in labels]


def _costs(run: WorkloadResult) -> dict[str, str]:
    costs = {
        "energy (mJ)": run.energy_uj and run.energy_uj / 1e3,
        "mean power (W)": run.mean_power_w,
        "peak memory (GiB)": (getattr(run, "peak_bytes", None) or 0) / GIB,
    }
    return {label: words.figure(value) for label, value in costs.items() if value}


def _busy_pipes(run: WorkloadResult, runs: Sequence[WorkloadResult]) -> dict[str, str]:
    used = run_tables.used_pipes([other for other in runs if isinstance(other, RunResult)])
    shares = run.pipe_utilization if isinstance(run, RunResult) else {}
    return {f"{label} busy": words.percent(shares[label]) for label in used if label in shares}


def _buffers(run: WorkloadResult) -> dict[str, str]:
    if not isinstance(run, RunResult):
        return {}
    return {f"{name} used": run_tables.of_capacity(run, name) for name in run.peak_buffer_bytes}


def _shortened(cells: Sequence[str]) -> list[str]:
    return [cut_in_middle(cell, 2 * _LONGEST_SETTING) for cell in without_shared(cells, _LONGEST_SETTING)]
