"""A model's step as a summary, a page, and files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from cubevec.report.document import Bullets, FileLinks, Plot, Section, TextTable
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.studies.model.memory import GIB
from cubevec.studies.model.result import ModelLayer, ModelOp, ModelResult

_OP_COLUMNS = ("name", "op", "title", "count", "time_us", "total_us", "share", "bound", "tflops")


def model_summary(result: ModelResult, plot: Plot | None = None) -> tuple[str, str, list[Section], str]:
    """The title, verdict, sections and subtitle for a terminal or, with a `plot`, for a page."""
    chips = result.tp * result.dp
    sections = [
        Section("", [_headline(result), *([plot] if plot else [])]),
        Section("Ops", [_ops_table(result, detailed=plot is not None)]),
        Section("Layers", [_layers_table(result.layers)]),
        Section(
            "Notes",
            [Bullets([note[0].upper() + note[1:] + "." for note in result.notes] + [result.validation])],
        ),
    ]
    sections += [Section("Warning", result.warnings)] * bool(result.warnings)
    return result.title, _verdict(result), sections, f"on {f'{chips} x ' * (chips > 1)}{result.chip}"


def write_model_report(result: ModelResult, folder: Path, plot_format: str = "png") -> list[Path]:
    """The page, the plot, the JSON, a table of ops, and each op as a case file."""
    from cubevec.report.csv_text import csv_text
    from cubevec.report.model_plot import breakdown_plot
    from cubevec.report.page import html_page
    from cubevec.report.style import figure_bytes

    plot = figure_bytes(breakdown_plot(result), plot_format)
    cases = {f"cases/{re.sub(r'[^a-z0-9_.]+', '-', op.name)}.yaml": op for op in result.ops}
    title, verdict, sections, subtitle = model_summary(result, Plot(plot))
    links = FileLinks([(op.name, path) for path, op in cases.items()])
    sections.append(Section("Cases", ["Each op as a case for cubevec run or cubevec tune.", links]))
    rows = [[asdict(op)[column] for column in _OP_COLUMNS] for op in result.ops]
    files: dict[str, str | bytes] = {
        "report.html": html_page(title, verdict, sections, subtitle),
        f"breakdown.{plot_format}": plot,
        "result.json": json_text(result.to_dict()),
        "ops.csv": csv_text(_OP_COLUMNS, rows),
        **{path: _case_text(result, op) for path, op in cases.items()},
    }
    return [write_file(folder / name, content) for name, content in files.items()]


def _case_text(result: ModelResult, op: ModelOp) -> str:
    case: dict[str, Any] = op.case | {"name": op.name, "description": result.title}
    if isinstance(case["chip"], str) and Path(case["chip"]).is_file():  # the case will lie in another folder
        case["chip"] = str(Path(case["chip"]).resolve())
    return yaml.safe_dump(case, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _verdict(result: ModelResult) -> str:
    waited = "to the first token" if result.phase == "prefill" else "for each output token"
    largest = max(result.ops, key=lambda op: op.total_us)
    return (
        f"{_duration(result.time_us)} {waited}, {result.tokens_per_s:,.1f} tokens a second. "
        f"The largest part is {largest.name} ({largest.share:.0%}, bound by {largest.bound})."
        + _output_sentence(result)
        + " It does not fit in memory: see the warning." * (not result.fits)
    )


def _output_sentence(result: ModelResult) -> str:
    if result.request_time_us is None or result.time_per_output_token_us is None:
        return ""
    return (
        f" Then {_duration(result.time_per_output_token_us)} for each output token, "
        f"{result.output_tokens_per_s:,.1f} a second: {_duration(result.request_time_us)} in all."
    )


def _headline(result: ModelResult) -> TextTable:
    def gib(size_bytes: int) -> str:
        return f"{size_bytes / GIB:,.2f}"

    path_us = sorted(result.critical_path_us.items(), key=lambda entry: -entry[1])[:3]
    rows = [
        ("parameters", f"{result.total_params / 1e9:,.2f} billion, {result.active_params / 1e9:,.2f} active"),
        ("a layer", _duration(result.layer_time_us)),
        ("bound by", ", ".join(f"{name} {time_us / result.time_us:.0%}" for name, time_us in path_us)),
        ("each chip", f"{result.tokens_per_s_per_chip:,.1f} tokens a second, {result.tflops:,.1f} TFLOPS"),
        (
            "its memory",
            f"{gib(result.memory_bytes)} of {result.capacity_bytes / GIB:g} GiB: weights {gib(result.weight_bytes)}, "
            f"KV cache {gib(result.kv_cache_bytes)}, workspace {gib(result.workspace_bytes)}",
        ),
    ]
    rows += [("communication", f"{result.communication_share:.0%} of the time")] * bool(
        result.communication_share
    )
    return TextTable(("", ""), rows, word_columns=(0, 1))


def _ops_table(result: ModelResult, detailed: bool) -> TextTable:
    headers = ["op", "calls", "us a call", "ms in all", "share", "bound", "case"][: 6 + detailed]
    rows = [
        [
            op.name,
            op.count,
            f"{op.time_us:,.1f}",
            f"{op.total_us / 1e3:,.2f}",
            f"{op.share:.1%}",
            op.bound,
            op.title,
        ]
        for op in result.ops
    ]
    note = f"{sum(op.count for op in result.ops):,} calls from {result.simulated_ops} simulations."
    return TextTable(headers, [row[: len(headers)] for row in rows], word_columns=(0, 5, 6), note=note)


def _layers_table(layers: Sequence[ModelLayer]) -> TextTable:
    alike: dict[tuple[str, ...], list[ModelLayer]] = defaultdict(list)
    for layer in layers:
        alike[layer.ops].append(layer)
    rows = [
        [_numbers([layer.index for layer in group]), len(group), f"{group[0].time_us:,.1f}", group[0].bound]
        for group in alike.values()
    ]
    return TextTable(("layers", "count", "us each", "bound"), rows, word_columns=(0, 3))


def _numbers(numbers: Sequence[int]) -> str:
    """0-2, 5, 7, ... 35."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(texts if len(texts) <= 4 else [*texts[:3], f"... {texts[-1]}"])


def _duration(time_us: float) -> str:
    if time_us < 1e3:
        return f"{time_us:.1f} us"
    return f"{time_us / 1e3:.2f} ms" if time_us < 1e6 else f"{time_us / 1e6:,.2f} s"
