"""The contents of tensors and buffers, and an instruction's effect on them.

Entries are float32 numbers of their type, and start as NaN, so whatever is read before it is written shows.
"""

from dataclasses import dataclass

import numpy as np

from cubevec.arithmetic import Floats, ceil_div
from cubevec.checking.formulas import evaluate, only_converts
from cubevec.checking.places import Rectangle, TileKey, companions, matrix_of, tile_of
from cubevec.checking.walk import Walker
from cubevec.errors import ProgramError
from cubevec.number_formats.catalog import FORMATS, holds_exactly
from cubevec.number_formats.elements import round_to
from cubevec.number_formats.quantize import apply_scales
from cubevec.number_formats.sparsity import expand, sparse_unit
from cubevec.ops.operations import OPERATIONS, Call
from cubevec.program.affine import Affine
from cubevec.program.operands import Meaning, Operand, Region, Tensor, View, dtype_of


def blank(shape: tuple[int, ...], scales: bool, value: float = np.nan) -> Floats:
    """Room for entries; those of scales are pairs."""
    return np.full((*shape, 2) if scales else shape, value, np.float32)


@dataclass(slots=True)
class _Held:
    entries: Floats
    source: Rectangle | None = None
    """The part of a tensor that was loaded here, which says where its blocks start."""
    values: Floats | None = None
    """The entries with their scales applied, once asked for."""
    use: tuple[int, int] | None = None
    """Of an accumulator: the turn at which it was last cleared."""


class CheckedMemory:
    """`tensors` has an array of matrices for each Tensor, and is changed in place."""

    def __init__(self, tensors: dict[Tensor, Floats]) -> None:
        self.tensors = tensors
        self.rounded_to: set[str] = set()
        """The element types whose rounding changed a value."""
        self._tiles: dict[TileKey, _Held] = {}

    def end_launch(self) -> None:
        """Buffers keep nothing from one launch to the next."""
        self._tiles.clear()

    def execute(self, walker: Walker, meaning: Meaning) -> None:
        """Apply one instruction."""
        if meaning.output is None:
            return
        inputs = [self._read(walker, operand) for operand in meaning.inputs]
        outputs = [self._writable(walker, meaning, operand) for operand in meaning.outputs]
        output = outputs[0]
        if isinstance(meaning.output, Region):  # what lies outside the tensor is not stored
            inputs = [values[: output.shape[0], : output.shape[1]] for values in inputs]
        attributes = {
            key: value.evaluate(walker.registers) if isinstance(value, Affine) else value
            for key, value in meaning.attributes.items()
        }
        call = Call(inputs, output, attributes, meaning)
        results = (
            evaluate(meaning.formula, call) if meaning.formula else [OPERATIONS[meaning.operation](call)]
        )
        # All are rounded, and so copied, before any is written, since one may replace an input.
        rounded = [
            self._rounded(each, meaning, operand).copy()
            for each, operand in zip(results, meaning.outputs, strict=True)
        ]
        for result, room in zip(rounded, outputs, strict=True):
            if result.shape != room.shape:
                raise ProgramError(f"{meaning.describe()} gives {result.shape} entries, not {room.shape}")
            room[...] = result

    def _held(self, key: TileKey) -> _Held:
        if key not in self._tiles:
            tile = key.ring.tiles[key.number]
            self._tiles[key] = _Held(blank((tile.rows, tile.cols), tile.scales))
        return self._tiles[key]

    def _read(self, walker: Walker, operand: Operand) -> Floats:
        if isinstance(operand, View):
            key, part = tile_of(walker, operand)
            return self._values(key)[part.slices]
        batch, part = matrix_of(walker, operand)
        inside: Floats = self.tensors[operand.tensor][batch][part.slices]
        if part.shape == (operand.rows, operand.cols):
            return inside
        padded = blank((operand.rows, operand.cols), operand.tensor.scales_of is not None, 0)
        padded[: part.shape[0], : part.shape[1]] = inside
        return padded

    def _values(self, key: TileKey) -> Floats:
        """A loaded tile stands for its elements times the scales beside it in the slot."""
        held = self._held(key)
        if held.source is None or not (numbers := companions(key.ring, key.number)):
            return held.entries
        if held.values is None:
            dtype, (rows, cols) = key.ring.tiles[key.number].dtype, held.source.shape
            beside = [self._held(key._replace(number=number)).entries for number in numbers]
            held.values = held.entries.copy()
            part = held.values[:rows, :cols]
            if dtype.sparse and part.size:
                part[...] = _expanded(part, beside.pop()[:rows, :, 0], sparse_unit(FORMATS[dtype.element]))
            if beside and part.size:
                offset = held.source.top % (dtype.block_rows or 1), held.source.left % (dtype.block_cols or 1)
                zero_points = beside[0][..., 1] if dtype.zero_point else None
                part[...] = apply_scales(dtype, part, beside[0][..., 0], zero_points, offset=offset)
        return held.values

    def _writable(self, walker: Walker, meaning: Meaning, output: Operand) -> Floats:
        if isinstance(output, Region):
            batch, part = matrix_of(walker, output)
            matrix: Floats = self.tensors[output.tensor][batch]
            return matrix[part.slices]
        key, part = tile_of(walker, output)
        held, source = self._held(key), meaning.inputs[0] if meaning.inputs else None
        held.source = matrix_of(walker, source)[1] if isinstance(source, Region) else None
        held.values = None
        if output.tile.scales:
            for number in range(max(0, key.number - 2), key.number):
                self._held(key._replace(number=number)).values = None
        use = (walker.passed[output.ring], walker.blocks_entered)
        if meaning.operation == "multiply" and held.use != use:
            if output.tile.use == "accumulator":
                held.entries[...] = 0
            held.use = use
        return held.entries[part.slices]

    def _rounded(self, values: Floats, meaning: Meaning, output: Operand) -> Floats:
        dtype = dtype_of(output)
        if dtype.scale or dtype.element == "fp32" or meaning.operation == "multiply":
            return values
        # A tensor's own scale is folded into its entries, so an exact conversion must not round them.
        if only_converts(meaning.formula) if meaning.formula else meaning.operation in ("copy", "convert"):
            source = dtype_of(meaning.inputs[0])
            if source.scale is None and holds_exactly(dtype.element, source.element):
                return values
        rounded = round_to(values, dtype.element, saturate=dtype.is_quantized)
        if dtype.element not in self.rounded_to and not np.array_equal(rounded, values, equal_nan=True):
            self.rounded_to.add(dtype.element)
        return np.where(np.isnan(values), values, rounded)  # even in a type without NaN, so that it shows


def _expanded(packed: Floats, metadata: Floats, unit: int) -> Floats:
    """A sparse tile has the kept values in the first half of each group of positions."""
    rows, cols = packed.shape
    groups = np.pad(packed, ((0, 0), (0, -cols % (4 * unit)))).reshape(rows, -1, 4 * unit)
    kept = groups[..., : 2 * unit].reshape(rows, -1)
    codes = np.nan_to_num(metadata[:, : ceil_div(cols, 8 * unit)]).astype(np.uint8)
    return expand(kept, codes, cols, unit)
