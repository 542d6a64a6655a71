"""The result of `formats`, for a terminal."""

import math

from rich.console import Group
from rich.text import Text

from cubevec.number_formats.accuracy import Accuracy
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.format_table import FormatRow, FormatTable, TensorSummary
from cubevec.report.document import TextTable
from cubevec.report.terminal import render_table


def render_formats(result: FormatTable) -> Group:
    """The formats' definitions or, where a tensor was measured, their errors."""
    if result.tensor is None:
        rows = [_definition(row) for row in result.formats]
        table = TextTable(["format", "bits", "element", "largest", "block", "scale"], rows, {0, 2, 4, 5})
        note = (
            "block: rows x elements along k. +zp: a zero point too. +t: an FP32 tensor scale.\n"
            "For their errors, give a .npy or .safetensors file, or --synthetic gaussian."
        )
        return Group(render_table(table), Text(note, "dim"))
    rows = [[row.name, _bits(row), *_errors(row.accuracy)] for row in result.formats if row.accuracy]
    table = TextTable(["format", "bits", "SQNR dB", "largest error", "clipped", "flushed to 0"], rows, {0})
    return Group(_heading(result.tensor), render_table(table))


def _heading(tensor: TensorSummary) -> Text:
    name = "".join(letter if letter.isprintable() else "?" for letter in tensor.name)
    shape = " x ".join(map(str, tensor.shape))
    text = Text.assemble(
        (name, "bold"), f": {shape}, {tensor.stored_as}, largest magnitude {tensor.largest_magnitude:.4g}\n"
    )
    if tensor.non_finite:
        text.append(f"NaN or infinite values, measured as zeros: {tensor.non_finite:,}\n", "yellow")
    return text


def _definition(row: FormatRow) -> list[str]:
    spec = row.number_format
    scale = f"{spec.scale}{'+zp' * spec.zero_point}{'+t' * spec.tensor_scale}" if spec.scale else ""
    scale = scale + " up" * (spec.scale_rule == "round_up") or "fp32" * spec.tensor_scale
    largest = f"{row.largest_element:.5g}" if row.largest_element < 1e5 else f"{row.largest_element:.1e}"
    return [row.name, _bits(row), spec.element, largest, _block(spec), scale]


def _block(spec: NumberFormat) -> str:
    if spec.scale is None:
        return "tensor" * spec.tensor_scale
    words = {(0, 0): "tensor", (1, 0): "row", (0, 1): "column"}
    sizes = f"{spec.block_rows or 'all'}x{spec.block_cols or 'all'}"
    return words.get((spec.block_rows, spec.block_cols), sizes)


def _bits(row: FormatRow) -> str:
    return f"{row.bits_per_weight:.3f}"


def _errors(accuracy: Accuracy) -> list[str]:
    return [
        "exact" if accuracy.sqnr_db == math.inf else f"{accuracy.sqnr_db:.2f}",
        f"{accuracy.max_abs_error:.3g}",
        _share(accuracy.clipped_share),
        _share(accuracy.flushed_share),
    ]


def _share(share: float) -> str:
    if share == 0:
        return "0"
    return "<0.01%" if share < 1e-4 else f"{share:.2%}"
