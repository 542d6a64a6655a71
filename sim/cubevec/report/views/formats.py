"""The result of `formats`."""

import math

from cubevec.number_formats.accuracy import Accuracy
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.format_table import FormatRow, FormatTable
from cubevec.report.document import Document, Section, TextTable


def document(result: FormatTable) -> Document:
    """The formats' definitions or, where a tensor was measured, their errors."""
    if (tensor := result.tensor) is None:
        headers = ["format", "bits", "element", "largest", "block", "scale"]
        note = "block: rows x elements along k. +zp: a zero point too. +t: an FP32 tensor scale."
        table = TextTable(headers, list(map(_definition, result.formats)), {0, 2, 4, 5}, note)
        hint = "For their errors, give a .npy or .safetensors file, or --synthetic gaussian."
        return Document("Number formats", "", [Section("", [table, hint])])
    rows = [[row.name, _bits(row), *_errors(row.accuracy)] for row in result.formats if row.accuracy]
    table = TextTable(["format", "bits", "SQNR dB", "largest error", "clipped", "flushed to 0"], rows)
    shape = " x ".join(map(str, tensor.shape))
    title = f"{tensor.name}: {shape}, {tensor.stored_as}, largest magnitude {tensor.largest_magnitude:.4g}"
    warning = f"NaN or infinite values, measured as zeros: {tensor.non_finite:,}" if tensor.non_finite else ""
    return Document(title, warning, [Section("", [table])])


def _definition(row: FormatRow) -> list[str]:
    spec = row.number_format
    largest = f"{row.largest_element:.5g}" if row.largest_element < 1e5 else f"{row.largest_element:.1e}"
    return [row.name, _bits(row), spec.element, largest, *_block_and_scale(spec)]


def _block_and_scale(spec: NumberFormat) -> tuple[str, str]:
    if spec.scale is None:
        return ("tensor", "fp32") if spec.tensor_scale else ("", "")
    words = {(0, 0): "tensor", (1, 0): "row", (0, 1): "column"}
    block = words.get(
        (spec.block_rows, spec.block_cols), f"{spec.block_rows or 'all'}x{spec.block_cols or 'all'}"
    )
    marks = {"+zp": spec.zero_point, "+t": spec.tensor_scale, " up": spec.scale_rule == "round_up"}
    return block, spec.scale + "".join(mark for mark in marks if marks[mark])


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
