"""A workload of several ops, and what a model's step adds to that."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from cubevec.analysis.words import duration, range_text, sentences
from cubevec.arithmetic import GIB
from cubevec.graph.model.result import ModelLayer, ModelResult
from cubevec.graph.result import GraphOp, GraphResult
from cubevec.report import plots
from cubevec.report.case_file import case_file, inputs_text, repeat_section
from cubevec.report.csv_text import csv_text
from cubevec.report.document import Bullets, Document, FileLinks, Plot, Section, TextTable
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.run_tables import energy_section
from cubevec.studies.groups import grouped
from cubevec.studies.repeating import CASE_FILE, RESULT_FILE, located_case

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OP_COLUMNS = ("name", "op", "title", "count", "time_us", "total_us", "share", "bound", "tflops")


def document(result: GraphResult, with_cases: bool = False) -> Document:
    """The summary; `with_cases`, the page that lies beside its ops' case files."""
    largest = _by_time(result)[0]
    verdict = f"The largest part is {largest.name} ({largest.share:.0%}, bound by {largest.bound})."
    breakdown = Plot(lambda: figure(result), "Each op's time, by what bounds it", "breakdown")
    sections = [
        Section(
            "", [range_text(result.time_range_us), *(f"For {largest.name}: {one}" for one in result.advice)]
        ),
        Section("", [headline(result), breakdown]),
        Section("Ops by time", [_ops_table(result, with_cases)]),
        energy_section(result),
    ]
    where = f"on {result.chip}"
    if isinstance(result, ModelResult):
        verdict = " ".join(_model_verdict(result, verdict))
        notes = sentences(result.notes)
        sections.append(Section("Layers", [_layers_table(result.layers)]))
        sections.append(Section("Notes", [Bullets([*notes, result.validation])]))
        sections.insert(0, Section("Warning", result.warnings))
        if result.tp * result.dp > 1:
            where = f"on {result.tp * result.dp} x {result.chip}"
    else:
        verdict = f"{duration(result.time_us)}. {verdict}"
        sections.append(Section("", [result.validation]))
    if with_cases:
        links = FileLinks([(op.name, case_path(op)) for op in _by_time(result)])
        sections.append(Section("Cases", ["Each op as a case for cubevec run or cubevec tune.", links]))
        sections += [repeat_section(result)] if result.case else []
    return Document(
        result.name or result.title, verdict, sections, f"{result.title} {where}" if result.name else where
    )


def files(result: GraphResult, out: Path, plot_format: str, back: str = "") -> Files:
    """The page, the plot, the JSON, a table of ops, its inputs, and each op as a case file."""
    yield from page_files(document(result, with_cases=True)._replace(back=back), out, plot_format)
    yield out / RESULT_FILE, json_text(result)
    yield (
        out / "ops.csv",
        csv_text(_OP_COLUMNS, ([getattr(op, key) for key in _OP_COLUMNS] for op in result.ops)),
    )
    shared = {"description": result.title}
    if result.case:
        yield out / CASE_FILE, inputs_text(result)
        shared["chip"] = located_case(result)["chip"]
    for op in result.ops:
        yield out / case_path(op), case_file(op.case | {"name": op.name} | shared)


def figure(result: GraphResult) -> "Figure":
    """Each op's time."""
    return plots.breakdown_figure(result)


def _by_time(result: GraphResult) -> list[GraphOp]:
    return sorted(result.ops, key=lambda op: -op.total_us)


def case_path(op: GraphOp) -> str:
    """Where `files` puts its case."""
    return f"cases/{re.sub(r'[^a-z0-9_.]+', '-', op.name)}.yaml"


def _model_verdict(result: ModelResult, largest: str) -> Iterator[str]:
    waited = "to the first token" if result.phase == "prefill" else "for each output token"
    yield f"{duration(result.time_us)} {waited}, {result.tokens_per_s:,.1f} tokens a second. {largest}"
    if result.request_time_us and result.time_per_output_token_us:
        yield (
            f"Then {duration(result.time_per_output_token_us)} for each output token, "
            f"{result.output_tokens_per_s:,.1f} a second: {duration(result.request_time_us)} in all."
        )
    if not result.fits:
        yield "It does not fit in memory: see the warning."


def headline(result: GraphResult) -> TextTable:
    """Its bounds, its rate and its memory."""

    def gib(size_bytes: int | None) -> str:
        return f"{(size_bytes or 0) / GIB:,.2f}"

    path_us = sorted(result.critical_path_us.items(), key=lambda entry: -entry[1])[:3]
    rows = {
        "bound by": ", ".join(f"{name} {time_us / result.time_us:.0%}" for name, time_us in path_us),
        "each chip": f"{result.tflops:,.1f} TFLOP/s",
        "its memory": f"{gib(result.peak_bytes)} GiB",
    }
    if isinstance(result, ModelResult):
        rows["each chip"] += f", {result.tokens_per_s_per_chip:,.1f} tokens a second"
        rows["its memory"] = (
            f"{gib(result.memory_bytes)} of {gib(result.capacity_bytes)} GiB: weights {gib(result.weight_bytes)}, "
            f"KV cache {gib(result.kv_cache_bytes)}, workspace {gib(result.workspace_bytes)}"
        )
        rows["parameters"] = (
            f"{result.total_params / 1e9:,.2f} billion, {result.active_params / 1e9:,.2f} active"
        )
        rows["a layer"] = duration(result.layer_time_us)
    if result.peak_bytes is None and not isinstance(result, ModelResult):
        del rows["its memory"]
    if not result.tflops:
        del rows["each chip"]
    if result.communication_share:
        rows["communication"] = f"{result.communication_share:.0%} of the time"
    return TextTable(("", ""), list(rows.items()), word_columns=(0, 1), sortable=False)


def _ops_table(result: GraphResult, with_titles: bool) -> TextTable:
    headers = ["op", "calls", "us a call", "ms in all", "share", "bound", *(["case"] if with_titles else [])]
    rows = [
        [
            op.name,
            op.count,
            f"{op.time_us:,.1f}",
            f"{op.total_us / 1e3:,.3f}",
            f"{op.share:.1%}",
            op.bound,
            op.title,
        ]
        for op in _by_time(result)
    ]
    note = f"{sum(op.count for op in result.ops):,} calls from {result.simulated_ops} simulations."
    return TextTable(headers, [row[: len(headers)] for row in rows], word_columns=(0, 5, 6), note=note)


def _layers_table(layers: Sequence[ModelLayer]) -> TextTable:
    rows = [
        [_numbers([layer.index for layer in alike]), len(alike), f"{alike[0].time_us:,.1f}", alike[0].bound]
        for alike in grouped(layers, lambda layer: layer.ops).values()
    ]
    return TextTable(("layers", "count", "us each", "bound"), rows, word_columns=(0, 3))


def _numbers(numbers: Sequence[int]) -> str:
    """0-2, 5, 7, ... 35."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(texts if len(texts) <= 4 else [*texts[:3], f"... {texts[-1]}"])
