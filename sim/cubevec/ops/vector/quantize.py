"""Quantising on the vector cores where one scale spans a whole row: its extremes first, then its elements."""

import numpy as np

from cubevec.hardware.chains import conversion_chain, largest_chain, quantize_chain
from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.epilogue import FP32
from cubevec.ops.vector.vector_launch import (
    piece_capacity,
    piece_shape,
    start_vector_launch,
    vector_dealing,
    vector_stages,
)
from cubevec.ops.vector.vector_pipeline import VectorPipeline, bytes_per_element
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import check_block_count
from cubevec.program.operands import Region, Tensor, Tile, View
from cubevec.tile.stored import Stored, scale_tile


def write_row_quantize(
    builder: ProgramBuilder,
    source: Tensor,
    scales: Tensor,
    schedule: Schedule,
    cores: int | None,
    rows: int,
    name: str,
) -> None:
    """The first `rows` of `source`, into `scales` and the tensor that they belong to."""
    target, chip, stages = scales.scales_of, builder.chip, vector_stages(schedule)
    assert target
    element_bytes = bytes_per_element(source.dtype, target.dtype, stages, working_copy=True)
    piece = piece_shape(chip, schedule, (rows, source.cols), element_bytes, cores or chip.vector_core.count)
    if piece[1] < source.cols:  # a row belongs to one block
        piece = (1, min(source.cols, piece_capacity(chip, element_bytes)))
    launch = start_vector_launch(builder, name, schedule, cores, int(piece[0] * piece[1] * element_bytes))
    pipeline = VectorPipeline(launch.cores[0], Stored(source), target.dtype, piece, stages, working_copy=True)
    kernel = _RowQuantizer(pipeline, scales, piece)
    check_block_count(rows // piece[0])
    starts = np.arange(0, rows, piece[0])
    extents = {"rows": np.minimum(piece[0], rows - starts)}
    for block in launch.blocks(extents, {"row": starts}, vector_dealing(schedule)):
        pipeline.loader.set_up_block()
        kernel.write(source.tile(block.row, 0, block.rows, source.cols), target)


class _RowQuantizer:
    def __init__(self, pipeline: VectorPipeline, scales: Tensor, piece: tuple[int, int]) -> None:
        core = pipeline.vector.core
        self.launch, self.pipeline, self.scales, self.width = core.launch, pipeline, scales, piece[1]
        tile = scale_tile("vector", scales, *piece)
        self.chosen = self.launch.ring("scales", pipeline.vector, pipeline.storer, 2, [tile])
        (self.extremes,) = self.launch.scratch("extremes", core, [Tile("vector", piece[0], 2, FP32)])
        unit = self.launch.chip.vector_unit
        self.widen = conversion_chain(unit, pipeline.source.tensor.dtype.element, "fp32")
        self.narrow = quantize_chain(unit, scales.dtype)

    def write(self, rows: Region, target: Tensor) -> None:
        """Rows that fit the buffer are read once; longer ones twice."""
        pipeline, first = self.pipeline, rows.part(rows.rows, min(self.width, rows.cols))
        with self.chosen.fill() as (slot,):
            scales = slot.part(rows.rows, 1)
            if first.cols == rows.cols:
                with pipeline.loaded(rows) as (values,):
                    pipeline.vector.vector("choose_scales", scales, [values], self._measuring())
                    self._store(values, scales, target.tile(rows.row, 0, rows.rows, rows.cols), self.narrow)
            else:
                self._measure(rows, first, scales)
                for col, cols in self.launch.steps(rows.cols, self.width):
                    with pipeline.loaded(rows.part(rows.rows, cols, 0, col)) as (values,):
                        region = target.tile(rows.row, col, rows.rows, cols)
                        self._store(values, scales, region, (*self.widen, *self.narrow))
        with self.chosen.drain():
            pipeline.storer.store(self.scales.tile(rows.row, 0, rows.rows, 1), scales)

    def _measuring(self) -> tuple[str, ...]:
        return (*self.widen, *largest_chain(self.scales.dtype))

    def _measure(self, rows: Region, first: Region, scales: View) -> None:
        vector, extremes = self.pipeline.vector, self.extremes.part(rows.rows, 2)
        with self.pipeline.loaded(first) as (values,):
            vector.vector("extremes", extremes, [values], self._measuring())
        for col, cols in self.launch.steps(rows.cols - first.cols, self.width):
            with self.pipeline.loaded(rows.part(rows.rows, cols, 0, col + first.cols)) as (values,):
                vector.vector("extremes", extremes, [values, extremes], self._measuring())
        vector.vector("choose_scales", scales, [extremes], largest_chain(self.scales.dtype))

    def _store(self, values: View, scales: View, target: Region, chain: tuple[str, ...]) -> None:
        pipeline = self.pipeline
        with pipeline.outputs.fill() as (slot,):
            pipeline.vector.vector("quantize", slot.part(values.rows, values.cols), [values, scales], chain)
        with pipeline.outputs.drain() as (slot,):
            pipeline.storer.store(target, slot)
