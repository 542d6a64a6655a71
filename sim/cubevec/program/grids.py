"""Each tensor's grid of L2 cells. A cell is its reader's tile in whole fetches, so most copies touch one."""

from collections.abc import Sequence
from math import gcd

import numpy as np

from cubevec.arithmetic import ceil_div, largest, round_up, varies
from cubevec.hardware.chip import L2
from cubevec.program import format as fmt
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import ops_in
from cubevec.program.operands import Region, StoredRegion, Tensor

_MAX_CELLS = 2**18  # for each tensor; beyond it cells grow, so that memory stays bounded
_MAX_CELLS_ACROSS_A_TILE = 8
_LEAST_CELLS_IN_L2 = 16


def cell_grids(
    tensors: Sequence[Tensor], launches: Sequence[LaunchBuilder], l2: L2
) -> tuple[fmt.Records, int]:
    """A record for each tensor, and the number of cells in all."""
    tiles = _largest_tiles(launches)
    grids, cells = np.zeros(len(tensors), fmt.TENSOR), 0
    for grid, tensor in zip(grids, tensors, strict=True):
        whole = tensor.tile(0, 0, tensor.rows, tensor.cols).stored()
        tile, fetch_bytes = tiles.get(tensor, (whole, l2.line_bytes))
        cell_rows, cell_bytes = _cell_shape(tile, fetch_bytes, whole, tensor.batch, l2)
        grid["batch_rows"], grid["pitch_bytes"] = whole.rows, whole.pitch_bytes
        grid["cell_rows"], grid["cell_bytes"] = cell_rows, cell_bytes
        grid["batch_stride"] = round_up(whole.rows, cell_rows)
        grid["rows"] = grid["batch_stride"] * tensor.batch
        grid["cells_across"] = ceil_div(whole.pitch_bytes, cell_bytes)
        grid["first_cell"], grid["bypass"], grid["wraps"] = cells, tensor.bypass, tensor.wraps
        cells += int(grid["rows"] // cell_rows * grid["cells_across"])
    return grids, cells


def _largest_tiles(launches: Sequence[LaunchBuilder]) -> dict[Tensor, tuple[StoredRegion, int]]:
    """The largest region read from each tensor or, if none is, the largest written; and what its misses bring."""
    best: dict[Tensor, tuple[tuple[bool, int], Region, int, int]] = {}
    for op, _ in (entry for launch in launches for body in launch.bodies for entry in ops_in(body)):
        if op.region is not None:
            size_bytes = op.fields["rows"] * op.fields["row_bytes"] * op.where
            rank = (op.opcode == fmt.LOAD, largest(size_bytes))
            if op.region.tensor not in best or rank > best[op.region.tensor][0]:
                variant = size_bytes.argmax() if varies(size_bytes) else 0
                best[op.region.tensor] = rank, op.region, variant, op.fields["fetch_bytes"]
    return {
        tensor: (region.of_variant(variant).stored(), fetch_bytes)
        for tensor, (_, region, variant, fetch_bytes) in best.items()
    }


def _cell_shape(
    tile: StoredRegion, fetch_bytes: int, whole: StoredRegion, batch: int, l2: L2
) -> tuple[int, int]:
    rows = min(tile.rows, whole.rows)
    width_bytes = round_up(tile.row_bytes, fetch_bytes)
    step_bytes = round_up(gcd(tile.row_bytes, tile.col.alignment * tile.col_bits // 8), fetch_bytes)
    if tile.row_bytes < whole.pitch_bytes and width_bytes <= _MAX_CELLS_ACROSS_A_TILE * step_bytes:
        width_bytes = step_bytes  # tiles that straddle lines then still cover whole cells
    while (
        rows > 1 and rows * min(width_bytes, whole.pitch_bytes) * _LEAST_CELLS_IN_L2 > l2.size_mib * 2**20 > 0
    ):
        rows = ceil_div(rows, 2)
    while batch * ceil_div(whole.rows, rows) * ceil_div(whole.pitch_bytes, width_bytes) > max(
        _MAX_CELLS, batch
    ):
        if width_bytes < whole.pitch_bytes:
            width_bytes *= 2
        else:
            rows *= 2
    return rows, width_bytes
