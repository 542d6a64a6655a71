"""The `slabs` pipeline: all vector cores convert a slab of the weight while the cubes multiply the one before."""

from collections.abc import Callable
from contextlib import nullcontext

from cubevec.arithmetic import ceil_div
from cubevec.ops.dequant.kernel import write_dequant
from cubevec.ops.dequant.schedule import DequantSchedule, Slab
from cubevec.ops.matmul.schedule import LoopChoice, Problem
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys

_SLOTS = 2
_MOST_SLABS = 64  # each is two launches to write; beyond this, slabs get wider


def slab_rows(n: int, loop: LoopChoice) -> int:
    """One tile of the weight's rows for each cube core, along all of k."""
    wave = loop.tiles.tile_n * loop.workers
    return min(n, wave * ceil_div(n, wave * _MOST_SLABS))


def write_slabs(
    builder: ProgramBuilder,
    keys: VectorKeys,
    problem: Problem,
    loop: LoopChoice,
    dequant: DequantSchedule,
    w: Tensor,
    multiply: Callable[[Tensor, Slab], None],
) -> None:
    """`multiply` writes the launch for one slab of the workspace."""
    rows = slab_rows(problem.n, loop)
    slabs = [
        Slab(first, min(rows, problem.n - first), number % _SLOTS)
        for number, first in enumerate(range(0, problem.n, rows))
    ]
    options = {"batch": min(_SLOTS, len(slabs)), "layout": w.layout, "temporary": True}
    workspace = builder.reused_tensor("workspace", rows, problem.k, problem.right, **options)
    overlaps = not builder.is_side_by_side
    write_dequant(builder, keys, dequant, w, workspace, slab=slabs[0])
    for slab, following in zip(slabs, [*slabs[1:], None], strict=True):
        with builder.side_by_side() if following and overlaps else nullcontext():
            multiply(workspace, slab)
            if following and overlaps:
                builder.next_stream()
            if following:
                write_dequant(builder, keys, dequant, w, workspace, slab=following)
