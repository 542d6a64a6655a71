"""What each operation of a Meaning computes. Register one here to let `check` execute a kernel that uses it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cubevec.number_formats.blocks import spread_blocks
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import Floats, decode, encode
from cubevec.number_formats.quantize import Scaling, choose_scaling, decode_elements, encode_elements, unscale
from cubevec.program.operands import Meaning, dtype_of
from cubevec.registry import Registry


class Call(NamedTuple):
    """One instruction as it runs."""

    inputs: Sequence[Floats]
    """Values, with their scales applied. An entry of a tile of scales is a pair: scale and zero point."""
    output: Floats
    """What the output holds now."""
    attributes: Mapping[str, Any]
    """The Meaning's, with addresses as numbers."""
    meaning: Meaning

    @property
    def dtype(self) -> NumberFormat:
        """The output's format."""
        assert self.meaning.output
        return dtype_of(self.meaning.output)


Operation = Callable[[Call], Floats]
"""Gives the output's new values, which are then rounded to its type."""

OPERATIONS: Registry[Operation] = Registry("operation", "cubevec.ops")

OPERATIONS.add("copy", lambda call: call.inputs[0])
OPERATIONS.add("convert", lambda call: call.inputs[0])
OPERATIONS.add("add", lambda call: call.output + call.inputs[0])
OPERATIONS.add("multiply", lambda call: call.output + call.inputs[0] @ call.inputs[1].T)

OPERATIONS.add("apply_scale", lambda call: call.inputs[0] * call.inputs[1])
OPERATIONS.add("apply_bias", lambda call: call.inputs[0] + call.inputs[1])
OPERATIONS.add("apply_residual", lambda call: call.inputs[0] + call.inputs[1])
OPERATIONS.add("apply_relu", lambda call: np.maximum(call.inputs[0], 0))
OPERATIONS.add("apply_silu", lambda call: _gated(call.inputs[0], call.inputs[0]))
OPERATIONS.add("apply_row_sum", lambda call: call.inputs[0].sum(axis=1, keepdims=True))
OPERATIONS.add("apply_row_sum_squares", lambda call: np.square(call.inputs[0]).sum(axis=1, keepdims=True))


def scale_entries(dtype: NumberFormat, scaling: Scaling) -> Floats:
    """Scales and zero points as tensors and tiles of scales hold them, the tensor's own scale included."""
    assert dtype.scale and scaling.scales is not None
    scales = decode(scaling.scales, dtype.scale) * np.float32(scaling.tensor_scale)
    zero_points = np.zeros_like(scales) if scaling.zero_points is None else scaling.zero_points
    return np.stack([scales, zero_points], axis=-1, dtype=np.float32)


def _gated(values: Floats, gate: Floats) -> Floats:
    gated: Floats = values / (1 + np.exp(-gate))
    return gated


@OPERATIONS.register("apply_gelu")
def _gelu(call: Call) -> Floats:
    (values,) = call.inputs
    return _gated(values, values * (1.5957691 + 0.07135482 * values * values))


@OPERATIONS.register("apply_swiglu")
def _swiglu(call: Call) -> Floats:
    gate, up = call.inputs[0][:, 0::2], call.inputs[0][:, 1::2]
    return _gated(gate, gate) * up


def _late_scales(call: Call, first: int, count: int) -> Floats:
    """A column of the scales of `count` rows of an operand, from row `first` on."""
    block_rows = dtype_of(call.meaning.inputs[1]).block_rows
    offset = (first % block_rows if block_rows else 0, 0)
    return spread_blocks(call.inputs[1][..., 0], (block_rows, 0), (count, 1), offset)


@OPERATIONS.register("apply_a_scales")
def _a_scales(call: Call) -> Floats:
    return call.inputs[0] * _late_scales(call, call.attributes["row"], call.output.shape[0])


@OPERATIONS.register("apply_w_scales")
def _w_scales(call: Call) -> Floats:
    return call.inputs[0] * _late_scales(call, call.attributes["col"], call.output.shape[1]).T


@OPERATIONS.register("extremes")
def _extremes(call: Call) -> Floats:
    values = np.hstack(call.inputs)
    return np.stack([values.min(axis=1), values.max(axis=1)], axis=1)


@OPERATIONS.register("choose_scales")
def _choose_scales(call: Call) -> Floats:
    return scale_entries(call.dtype, choose_scaling(call.dtype, np.ascontiguousarray(call.inputs[0]), 1.0))


@OPERATIONS.register("quantize")
def _quantize(call: Call) -> Floats:
    (values, entries), dtype = call.inputs, dtype_of(call.meaning.inputs[1])
    assert dtype.scale
    zero_points = entries[..., 1].astype(np.uint8) if dtype.zero_point else None
    scaling = Scaling(encode(entries[..., 0], dtype.scale), zero_points)
    return decode_elements(dtype, encode_elements(dtype, unscale(dtype, values, scaling), scaling))
