"""A program or a trace: its ops, its Triton kernels by line, and what could be saved."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cubevec.analysis import words
from cubevec.analysis.words import duration
from cubevec.graph.program.result import ProgramResult
from cubevec.graph.result import GraphOp
from cubevec.ops.triton.case import OP as TRITON
from cubevec.report.case_file import case_file, command_part
from cubevec.report.csv_text import csv_text
from cubevec.report.document import Bullets, Document, FileLinks, Plot, Section, TextTable
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.kernel_lines import kernel_section
from cubevec.report.run_tables import energy_section
from cubevec.report.views.graph import case_path, figure, headline
from cubevec.studies.groups import grouped
from cubevec.studies.repeating import RESULT_FILE, located_case

__all__ = ["document", "figure", "files"]

_OP_COLUMNS = (
    "name",
    "op",
    "title",
    "origin",
    "count",
    "time_us",
    "total_us",
    "measured_us",
    "share",
    "bound",
    "tflops",
)
_OPS_IN_A_TERMINAL, _KERNELS_IN_A_TERMINAL, _MOST_SAVINGS = 12, 3, 16
_WORTH_SAYING, _LONGEST_ORIGIN = 0.02, 56


def document(result: ProgramResult, whole: bool = False) -> Document:
    """The summary; if `whole`, the page that lies beside its ops' case files."""
    kernels = result.kernels if whole else result.kernels[:_KERNELS_IN_A_TERMINAL]
    has_several = sum(op.count for op in result.ops) > 1
    breakdown = Plot(lambda: figure(result), "Each op's time, by what bounds it", "breakdown")
    sections = [
        Section("Warning", result.warnings),
        Section("", [words.range_text(result.time_range_us), *_eager_mode(result)]),
        Section("", [headline(result), *([breakdown] if has_several else [])]),
        Section("Ops by time", [_ops_table(result, whole)] if has_several else []),
        Section("Measured against predicted", [_measured_table(result.ops)] if result.measured_us else []),
        *(kernel_section(kernel, whole) for kernel in kernels),
        Section("Assumptions", [Bullets([f"{each}." for each in result.assumptions])]),
        *([energy_section(result)] if whole else []),
        Section("", [result.validation]),
    ]
    if whole:
        links = FileLinks([(op.name, case_path(op)) for op in _with_cases(result)])
        sections.append(
            Section("Cases", ["Each op as a case for cubevec run or cubevec tune.", links] if links else [])
        )
        sections.append(Section("Repeat this run", [command_part(result)]))
    measured = f" The trace's own kernels took {duration(result.measured_us)}." if result.measured_us else ""
    verdict = f"{duration(result.time_us)} of device time.{measured} {result.verdict}"
    return Document(
        result.name or result.title,
        verdict,
        sections,
        f"{result.title if result.name else ''} on {result.chip}".strip(),
    )


def files(result: ProgramResult, out: Path, plot_format: str, back: str = "") -> Files:
    """The page, the JSON, a table of ops, and each of PyTorch's ops as a case file."""
    yield from page_files(document(result, whole=True)._replace(back=back), out, plot_format)
    yield out / RESULT_FILE, json_text(result)
    yield (
        out / "ops.csv",
        csv_text(_OP_COLUMNS, ([getattr(op, key) for key in _OP_COLUMNS] for op in result.ops)),
    )
    shared = {"description": result.title, "chip": located_case(result)["chip"]}
    for op in _with_cases(result):
        yield out / case_path(op), case_file(op.case | {"name": op.name} | shared)


def _with_cases(result: ProgramResult) -> list[GraphOp]:
    return [op for op in result.ops if op.op != TRITON and op.share >= _WORTH_SAYING / 10]


def _eager_mode(result: ProgramResult) -> Iterator[str]:
    if result.host_us > result.time_us and result.launches > 1:
        yield (
            f"In eager mode the host would set the pace: it takes about {duration(result.host_us)} to issue these "
            f"{result.launches:,} launches. Capture them in a graph, or give each more work."
        )
    if result.fusion_saves_us > _WORTH_SAYING * result.time_us:
        share = result.fusion_saves_us / result.time_us
        yield f"Fusing element-wise neighbours would save about {duration(result.fusion_saves_us)} ({share:.0%})."


def _ops_table(result: ProgramResult, whole: bool) -> TextTable:
    rows = [
        [
            op.name,
            op.count,
            f"{op.total_us:,.1f}",
            f"{op.share:.1%}",
            op.bound,
            *([op.origin, op.title] if whole else [_tail(op.origin)]),
        ]
        for op in result.ops
    ]
    headers = ["op", "calls", "us in all", "share", "bound", "from", *(["case"] if whole else [])]
    note = f"{result.launches:,} launches from {result.simulated_ops:,} simulations."
    table = TextTable(headers, rows, word_columns=(0, 4, 5, 6), note=note, rest="--out writes them all")
    return table if whole else table.cut(_OPS_IN_A_TERMINAL)


def _tail(origin: str) -> str:
    """A module's path says most at its end."""
    return origin if len(origin) <= _LONGEST_ORIGIN else f"...{origin[-_LONGEST_ORIGIN:].partition('.')[2]}"


def _measured_table(ops: Sequence[GraphOp]) -> TextTable:
    rows = []
    for name, own in grouped(
        ops, lambda op: op.name.rpartition(".")[0] if op.name[-1].isdigit() and "." in op.name else op.name
    ).items():
        measured_us, predicted_us = sum(op.measured_us or 0 for op in own), sum(op.total_us for op in own)
        rows.append((measured_us - predicted_us, name, measured_us, predicted_us))
    cells = [
        [name, f"{measured_us:,.1f}", f"{predicted_us:,.1f}", f"{saved_us:+,.1f}"]
        for saved_us, name, measured_us, predicted_us in sorted(rows, reverse=True)
    ]
    note = "On the trace's own chip, the first ops are those that took longest beyond their prediction."
    table = TextTable(
        ["op", "measured us", "predicted us", "could be saved"],
        cells,
        note=note,
        rest="--out writes them all",
    )
    return table.cut(_MOST_SAVINGS)
