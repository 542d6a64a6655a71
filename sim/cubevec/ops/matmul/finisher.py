"""An epilogue at work on one core: extra inputs come in, the steps run in FP32, results go out."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from cubevec.arithmetic import ceil_div
from cubevec.hardware.chains import conversion_chain, largest_chain, quantize_chain
from cubevec.ops.matmul.epilogue import FP32, Epilogue, Step
from cubevec.program.affine import Index
from cubevec.program.costs import vector_cost
from cubevec.program.operands import Meaning, Region, Tensor, Tile, View
from cubevec.program.streams import GroupCore, Stream
from cubevec.tile.stored import scale_tile

_STAGES = 2
Shape = tuple[int, int]


class Place(NamedTuple):
    """Where a piece lies in the product."""

    row: Index
    col: Index
    rows: int
    cols: int
    expert: Index = 0

    def part(self, rows: int, cols: int, row: Index, col: Index) -> "Place":
        """A rectangle within it."""
        return Place(self.row + row, self.col + col, rows, cols, self.expert)

    def narrowed(self, factor: int) -> "Place":
        """The same piece once `factor` columns have become one."""
        return self if factor == 1 else self._replace(col=self.col // factor, cols=self.cols // factor)


def free_bytes(core: GroupCore) -> float:
    """The room that each resident block has left in the vector buffer."""
    taken = core.launch.buffer_bytes[core.index, core.spec.buffer_for("vector")]
    return (core.spec.capacity_bytes("vector") - taken) / core.launch.resident


def fitting_piece(core: GroupCore, epilogue: Epilogue, tile: Shape, input_bytes: float = 0) -> Shape:
    """The largest part of a tile whose work fits the room that the vector buffer has left.

    `input_bytes` is what the caller still has to hold for each element.
    """
    room_bytes = free_bytes(core)
    (rows, cols), unit = tile, epilogue.alignment
    while needed_bytes(epilogue, (rows, cols)) + rows * cols * input_bytes > room_bytes:
        if rows == 1 and cols <= unit:
            break  # refused when the launch checks its buffers
        rows, cols = (ceil_div(rows, 2), cols) if rows > 1 else (1, ceil_div(cols, 2 * unit) * unit)
    return rows, cols


def needed_bytes(epilogue: Epilogue, piece: Shape) -> int:
    """What a Finisher holds for pieces of that shape."""
    inputs, outputs = _tiles(epilogue, piece)
    return _STAGES * sum(tile.size_bytes for tile in inputs + outputs) + piece[0] * piece[1] * FP32.bits // 8


class Finisher:
    """Declare it before the blocks. `vector` is the stream that holds the values; it does the arithmetic."""

    def __init__(
        self, epilogue: Epilogue, piece: Shape, vector: Stream, helpers: Sequence[Stream] = ()
    ) -> None:
        """`helpers` are a loader and a storer, where the core has them already."""
        core, launch = vector.core, vector.core.launch
        self.epilogue, self.piece, self.vector = epilogue, piece, vector
        self._unit = launch.chip.vector_unit
        inputs, outputs = _tiles(epilogue, piece)
        self._storer = helpers[1] if helpers else core.stream("epilogue storer")
        self._outputs = launch.ring("epilogue output", vector, self._storer, _STAGES, outputs)
        self._inputs = None
        if inputs:
            self._loader = helpers[0] if helpers else core.stream("epilogue loader")
            self._inputs = launch.ring("epilogue input", self._loader, vector, _STAGES, inputs)
        (self._working,) = launch.scratch("epilogue values", core, [Tile("vector", *piece, FP32)])

    def write(self, total: View, block: Place) -> None:
        """Finish a tile of the product whose sums the vector stream can read."""
        launch = self.vector.core.launch
        for row, rows in launch.steps(block.rows, self.piece[0]):
            for col, cols in launch.steps(block.cols, self.piece[1]):
                self.finish(total.part(rows, cols, row, col), block.part(rows, cols, row, col))

    def finish(self, values: View, place: Place) -> None:
        """Run the steps on one piece, and store what they give."""
        extras = self._load_extras(place)
        stores: list[tuple[Region, View, bool]] = []
        with self._inputs.drain() if self._inputs else nullcontext(), self._outputs.fill() as slot:
            free = iter(slot)
            if values.tile.dtype.element != "fp32" and (self.epilogue.steps or self.epilogue.out_scales):
                values = self._convert(self._working, values)
            for step in self.epilogue.steps:
                if step.kind.writes:
                    result = self._extra_output(step, next(free), values)
                    stores.append((_region(step, place), result, step.kind.reach == "rows"))
                else:
                    values = self._apply(step, values, extras.get(step.name), place)
                    place = place.narrowed(place.cols // values.cols)
            if out := self.epilogue.out:
                target = out.tile(place.row, place.col, place.rows, place.cols)
                stores += [(*pair, False) for pair in self._results(target, values, list(free))]
        with self._outputs.drain():
            for region, view, add in stores:
                self._storer.store(region, view, add=add)

    def _load_extras(self, place: Place) -> dict[str, View]:
        if self._inputs is None:
            return {}
        extras: dict[str, View] = {}
        with self._inputs.fill() as slot:
            for step in self.epilogue.steps:
                if step.tensor and not step.kind.writes:
                    extras[step.name] = self._loader.load(slot[len(extras)], _region(step, place))
                place = place.narrowed(2 if step.name == "swiglu" else 1)
        return extras

    def _apply(self, step: Step, values: View, extra: View | None, place: Place) -> View:
        result, chain = self._working.part(values.rows, values.cols), step.kind.chain
        inputs = [values, extra] if extra else [values]
        if step.name == "swiglu":  # its chain runs once for each pair, not for each input
            result, core = result.part(values.rows, values.cols // 2), self.vector.core
            cost = vector_cost(core.launch.chip, self._unit, chain, result.rows * result.cols)
            self.vector.work(core.pipe("vector"), cost, Meaning("apply_swiglu", result, (values,)))
            return result
        if extra and step.kind.reach == "matrix":
            chain = (*conversion_chain(self._unit, extra.tile.dtype.element, "fp32"), *chain)
        self.vector.vector(f"apply_{step.name}", result, inputs, chain, row=place.row, col=place.col)
        return result

    def _extra_output(self, step: Step, room: View, values: View) -> View:
        if step.kind.reach == "matrix":
            return self._convert(room, values)
        sums = room.part(values.rows, 1)
        self.vector.vector(f"apply_{step.name}", sums, [values], step.kind.chain)
        return sums

    def _results(self, target: Region, values: View, room: Sequence[View]) -> list[tuple[Region, View]]:
        if self.epilogue.out_scales is None:
            return [(target, self._convert(room[0], values))]
        dtype, scales_target = self.epilogue.out_scales.dtype, self.epilogue.out_scales.covering(target)
        elements = room[0].part(values.rows, values.cols)
        scales = room[1].part(scales_target.rows, scales_target.cols)
        self.vector.vector("choose_scales", scales, [values], largest_chain(dtype))
        self.vector.vector("quantize", elements, [values, scales], quantize_chain(self._unit, dtype))
        return [(target, elements), (scales_target, scales)]

    def _convert(self, room: View, values: View) -> View:
        result = room.part(values.rows, values.cols)
        chain = conversion_chain(self._unit, values.tile.dtype.element, room.tile.dtype.element)
        self.vector.vector("convert", result, [values], chain)
        return result


def _region(step: Step, place: Place) -> Region:
    """The part of a step's tensor that goes with a piece."""
    tensor, reach = step.tensor, step.kind.reach
    assert tensor
    if reach == "columns":
        return tensor.tile(0, place.col, 1, place.cols, place.expert)
    if reach == "rows":
        return tensor.tile(place.row, 0, place.rows, 1)
    if reach == "matrix":
        return tensor.tile(place.row, place.col, place.rows, place.cols)
    assert tensor.scales_of
    if reach == "a_scales":
        return tensor.covering(tensor.scales_of.tile(place.row, 0, place.rows, 1))
    return tensor.covering(tensor.scales_of.tile(place.col, 0, place.cols, 1, place.expert))


def _tiles(epilogue: Epilogue, piece: Shape) -> tuple[list[Tile], list[Tile]]:
    """The tiles of the extra inputs, and those of the outputs, in the order of the steps."""
    rows, cols = piece
    inputs: list[Tile] = []
    outputs: list[Tile] = []
    for step in epilogue.steps:
        if step.tensor:
            (outputs if step.kind.writes else inputs).append(_step_tile(step, step.tensor, rows, cols))
        cols //= 2 if step.name == "swiglu" else 1
    if epilogue.out:
        outputs.append(Tile("vector", rows, cols, epilogue.out.dtype))
    if epilogue.out_scales:
        outputs.append(scale_tile("vector", epilogue.out_scales, rows, cols))
    return inputs, outputs


def _step_tile(step: Step, tensor: Tensor, rows: int, cols: int) -> Tile:
    reach = step.kind.reach
    if tensor.scales_of:
        return scale_tile("vector", tensor, rows if reach == "a_scales" else cols, 1)
    return Tile("vector", 1 if reach == "columns" else rows, 1 if reach == "rows" else cols, tensor.dtype)
