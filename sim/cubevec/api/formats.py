"""`formats`: the number formats, and what each does to a tensor."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from cubevec.errors import InputError, errors_from
from cubevec.number_formats.accuracy import measure_accuracy, without_non_finite
from cubevec.number_formats.catalog import FORMATS, Dtype, NumberFormat
from cubevec.number_formats.elements import element_info
from cubevec.number_formats.format_table import FormatRow, FormatTable, TensorSummary
from cubevec.number_formats.pieces import LazyTensor, array_tensor
from cubevec.number_formats.scales import element_unit, has_tensor_scale
from cubevec.number_formats.synthetic import synthetic_tensor
from cubevec.number_formats.tensor_files import open_tensor
from cubevec.progress import Progress
from cubevec.reading.schema import Spec, parse
from cubevec.reading.thousands import check_commas
from cubevec.reading.yaml_reader import parse_yaml

_Written = str | Mapping[str, Any] | NumberFormat


class _Choice(Spec):
    format: Dtype


def formats(
    data: str | os.PathLike[str] | ArrayLike | None = None,
    *,
    tensor: str | None = None,
    synthetic: str | None = None,
    shape: str | Sequence[int] | None = None,
    seed: int | None = None,
    only: _Written | Iterable[_Written] = (),
    scale_rule: str | None = None,
    progress: Progress | None = None,
) -> FormatTable:
    """The table of number formats and, given a tensor, each one's error on it.

    Args:
        data: a .npy or .safetensors file, which is read in pieces, or an array.
        tensor: which of a file's tensors.
        synthetic: in place of `data`: gaussian, uniform, laplace, student_t or outliers.
        shape: of the synthetic tensor; 1024 x 1024 if left out.
        seed: of the synthetic tensor; 0 if left out.
        only: these formats, named or spelled out, in place of the whole table.
        scale_rule: `floor` or `round_up`, for every format with UE8M0 scales.
        progress: called with the formats done and their total.
    """
    chosen = _choose_formats(only, scale_rule)
    source = _choose_tensor(data, tensor, synthetic, shape, seed)
    summary = None
    if source is not None:
        source, non_finite = without_non_finite(source)
        summary = TensorSummary(
            source.name, source.shape, source.stored_as, source.largest_magnitude, non_finite
        )
    rows = []
    for number_format in chosen:
        rows.append(_row(number_format, source))
        if progress:
            progress(len(rows), len(chosen))
    return FormatTable(tuple(rows), summary)


def _choose_formats(only: _Written | Iterable[_Written], scale_rule: str | None) -> list[NumberFormat]:
    written: list[Any] = []
    for item in [only] if isinstance(only, str | Mapping | NumberFormat) else only:
        written += parse_yaml(f"[{item}]", "format") if isinstance(item, str) else [item]
    chosen = [parse(_Choice, {"format": item}, "").format for item in written or FORMATS]
    if scale_rule is not None:
        rule = parse(NumberFormat, {"element": "int8", "scale": "ue8m0", "scale_rule": scale_rule}, "")
        update = {"scale_rule": rule.scale_rule}
        chosen = [each.model_copy(update=update) if each.scale == "ue8m0" else each for each in chosen]
    return list(dict.fromkeys(chosen))


def _choose_tensor(
    data: Any, name: str | None, synthetic: str | None, shape: str | Sequence[int] | None, seed: int | None
) -> LazyTensor | None:
    is_synthetic = any(option is not None for option in (synthetic, shape, seed))
    if data is not None and is_synthetic:
        raise InputError(
            "synthetic, shape and seed describe a made-up tensor; give them or your own, not both"
        )
    if isinstance(data, str | os.PathLike):
        return open_tensor(Path(data).expanduser(), name)
    if name is not None:
        raise InputError(f"tensor: '{name}' names a tensor in a .safetensors file; give the file too")
    if is_synthetic:
        return synthetic_tensor(synthetic or "gaussian", _sizes(shape or (1024, 1024)), seed or 0)
    return None if data is None else array_tensor("array", data)


def _sizes(shape: str | Sequence[int]) -> tuple[int, ...]:
    if isinstance(shape, str):
        with errors_from("shape"):
            check_commas(re.sub("[xX\u00d7*]", " ", shape))
    sizes = re.split(r"\s*[xX\u00d7*, ]\s*", shape.strip("()[], ")) if isinstance(shape, str) else shape
    try:
        return tuple(int(size) for size in sizes)
    except (TypeError, ValueError):
        raise InputError(f"shape: must be sizes such as 4096x1024, not {shape!r}") from None


def _row(number_format: NumberFormat, source: LazyTensor | None) -> FormatRow:
    info, unit = element_info(number_format.element), element_unit(number_format)
    bits = number_format.bits_per_weight
    if source is not None:
        bits = 8 * number_format.stored_bytes(*source.matrix_shape) / math.prod(source.shape)
    return FormatRow(
        name=number_format.name,
        number_format=number_format.model_copy(update={"tensor_scale": has_tensor_scale(number_format)}),
        bits_per_weight=bits,
        largest_element=info.largest * unit,
        smallest_element=info.smallest * unit,
        accuracy=None if source is None else measure_accuracy(source, number_format),
    )
