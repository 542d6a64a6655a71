"""Executing what a kernel in the tile language computes in one vector instruction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.checking.inputs import scale_entries
from cubevec.number_formats.blocks import spread_blocks
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import encode
from cubevec.number_formats.quantize import Scaling, choose_scaling, decode_elements, encode_elements, unscale
from cubevec.ops.operations import Call
from cubevec.tile.instruction import Formula, Item
from cubevec.tile.spans import Axes
from cubevec.tile.statements import Load, Map, Read, Store, TileStatement, Update
from cubevec.tile.trace import unchanged
from cubevec.tile.transfers import Arrangement


def is_stated(formula: Formula) -> bool:
    """Whether the kernel says what each of its steps computes."""
    return all(each.function for each in formula.statements if isinstance(each, Map))


def only_converts(formula: Formula) -> bool:
    """Whether it computes nothing but its one input in another type or layout."""
    maps = [each for each in formula.statements if isinstance(each, Map)]
    return len(formula.inputs) == 1 and all(each.function is unchanged for each in maps)


def evaluate(formula: Formula, call: Call) -> list[Floats]:
    """The new values of each of the instruction's outputs."""
    tiles = _Tiles(call)
    for (item, layout), entries in zip(formula.inputs, call.inputs, strict=True):
        tiles.take(item, layout, entries)
    for statement in formula.statements:
        if isinstance(statement, Map):
            tiles.values[statement] = tiles.mapped(statement)
        elif isinstance(statement, Read):
            tiles.values[statement] = tiles.values[statement.variable]
        elif isinstance(statement, Update):
            tiles.values[statement.variable] = tiles.along(statement.value, statement.variable.axes)
    return [entries for item, layout in formula.outputs for entries in tiles.give(item, layout)]


class _Tiles:
    """Arrays with a dimension for each of their tile's axes."""

    def __init__(self, call: Call) -> None:
        self.values: dict[Item, Floats] = {}
        self._attributes = call.attributes

    def take(self, item: Item, layout: Arrangement, entries: Floats) -> None:
        assert not isinstance(item, Store)
        shape = self._shape(item.axes)
        if isinstance(item, Load) and (scales := item.access.tensor).scales_of:
            block_rows = scales.dtype.block_rows
            offset = self._attributes[item.axes[0], "start"] % block_rows if block_rows else 0
            spread = spread_blocks(entries[..., 0], (block_rows, 0), (shape[0], 1), (offset, 0))
            entries = np.broadcast_to(spread, (shape[0], 1))
        elif layout.stack:
            entries = entries.reshape(shape[0], -1, entries.shape[1])[:, : self._shape((layout.rows,))[0]]
        self.values[item] = entries.reshape(shape)

    def give(self, item: Item, layout: Arrangement) -> Iterator[Floats]:
        axes = tuple(axis for axis in layout if axis)
        values = self.along(item.value, axes) if isinstance(item, Store) else self.values[item]
        count, rows, cols = self._shape(layout)
        entries: Floats = values.reshape(count, rows, cols)
        if layout.stack and layout.rows:
            entries = np.pad(entries, ((0, 0), (0, layout.rows.room - rows), (0, 0)))
        entries = entries.reshape(-1, cols)
        if isinstance(item, Store) and item.scales:
            extremes = [self.along(each, axes[:1])[:, None] for each in item.extremes]
            yield from _quantized(item.scales.dtype, entries, np.hstack(extremes or [entries]))
        else:
            yield entries

    def mapped(self, node: Map) -> Floats:
        assert node.function
        operands = [
            self.values[each]
            if isinstance(each, TileStatement) and set(each.axes) - set(node.over)
            else self.along(each, node.over)
            for each in node.operands
        ]
        if not node.is_mask:
            return np.asarray(node.function(*operands), np.float32)
        if not self._attributes["masked"]:  # so that a step which is wrongly called clear shows
            return operands[0]
        offsets = np.indices(self._shape(node.over))
        indices = [
            self._attributes[axis, "start"] + own for axis, own in zip(node.over, offsets, strict=True)
        ]
        return np.asarray(node.function(*operands, *indices), np.float32)

    def along(self, operand: TileStatement | float, axes: Axes) -> Floats:
        """With these axes, in this order, spread along those that it lacks."""
        shape = self._shape(axes)
        if not isinstance(operand, TileStatement):
            return np.full(shape, operand, np.float32)
        ordered = self.values[operand].transpose(
            [operand.axes.index(axis) for axis in axes if axis in operand.axes]
        )
        lacking = [at for at, axis in enumerate(axes) if axis not in operand.axes]
        return np.broadcast_to(np.expand_dims(ordered, lacking), shape)

    def _shape(self, axes: Any) -> tuple[int, ...]:
        return tuple(self._attributes[axis, "size"] if axis else 1 for axis in axes)


def _quantized(dtype: NumberFormat, values: Floats, chosen_from: Floats) -> tuple[Floats, Floats]:
    """The elements, and the entries of their scales."""
    assert dtype.scale
    entries = scale_entries(dtype, choose_scaling(dtype, np.ascontiguousarray(chosen_from), 1.0))
    zero_points = entries[..., 1].astype(np.uint8) if dtype.zero_point else None
    scaling = Scaling(encode(entries[..., 0], dtype.scale), zero_points)
    return decode_elements(dtype, encode_elements(dtype, unscale(dtype, values, scaling), scaling)), entries
