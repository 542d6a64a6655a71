"""What a matmul main loop is given, and what it must provide. A style names its main loop."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol

from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Pipeline, Schedule
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.ops.matmul.blocks import OutputBlocks
from cubevec.ops.matmul.case import Layout
from cubevec.ops.matmul.epilogue import Epilogue
from cubevec.ops.matmul.finisher import Finisher, fitting_piece
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Region, Tensor
from cubevec.program.streams import Stream
from cubevec.registry import Registry


@dataclass(frozen=True)
class Problem:
    """A product as the cube sees it, before any tensor exists."""

    counts: tuple[int, ...]
    """Rows of A for each weight."""
    n: int
    k: int
    left: NumberFormat
    right: NumberFormat
    """The types that the cube multiplies."""
    w_dtype: NumberFormat
    """As stored."""
    w_layout: Layout
    out_dtype: NumberFormat
    a_dtype: NumberFormat | None = None
    """As stored, where the cube cannot take that."""

    @property
    def accumulator(self) -> NumberFormat:
        """The type that sums are kept in."""
        whole_numbers = self.left.element.startswith("int") and not (
            self.left.block_cols or self.right.block_cols
        )
        return FORMATS["int32" if whole_numbers else "fp32"]


@dataclass(frozen=True)
class Product:
    """The tensors and blocks of a matmul launch. Under `overlapped` and `fused`, `w` is still quantised."""

    problem: Problem
    a: Tensor
    w: Tensor
    out: Tensor
    partials: Tensor | None
    blocks: OutputBlocks
    epilogue: Epilogue | None = None
    """What blocks that are not partial go through in place of a plain store."""

    def finisher(self, vector: Stream, tile: tuple[int, int]) -> Finisher | None:
        """The epilogue, for a stream that has both the sums and a vector unit. Declare it last."""
        if self.epilogue is None:
            return None
        return Finisher(self.epilogue, fitting_piece(vector.core, self.epilogue, tile), vector)

    def target(self, block: SimpleNamespace) -> Region:
        """Where a block's result goes."""
        if not block.partial:
            return self.out.tile(block.row, block.col, block.rows, block.cols)
        assert self.partials
        row, col = (0, 0) if self.blocks.streamed else (block.row, block.col)
        return self.partials.tile(row, col, block.rows, block.cols, block.part)


class MainLoop(Protocol):
    """A family of matmul kernels."""

    def default_pipeline(self, problem: Problem, chip: Chip, schedule: Schedule) -> Pipeline:
        """How to feed weights that the cube cannot take as stored."""

    def complete(self, problem: Problem, chip: Chip, schedule: Schedule) -> Schedule:
        """Fill in at least the tile, `order`, `band`, `split_k` and `cores`. The pipeline is set."""

    def widens_a(self, schedule: Schedule) -> bool:
        """Whether it converts activations that the cube cannot take; if not, a launch before it does."""

    def write(self, builder: ProgramBuilder, product: Product, schedule: Schedule) -> Schedule:
        """Write the launch, and return the schedule with whatever else was chosen."""


MAIN_LOOPS: Registry[MainLoop] = Registry("main_loop", "cubevec.ops")
