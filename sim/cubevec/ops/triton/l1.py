"""Which loads a core's L1 serves. Threads' own loads pass through it, and so do narrow copies to shared memory."""

from collections.abc import Mapping

import numpy as np

from cubevec.ops.triton.footprints import SECTOR_BYTES, SKIPPED
from cubevec.ops.triton.ir import LOADS, IrOp
from cubevec.ops.triton.placing import Placed


def miss_share(
    load: IrOp, placed: Mapping[IrOp, Placed], room_bytes: float, cores: int, blocks: float
) -> float:
    """The share of its bytes that come from L2. `blocks` is how many a core runs for each that it holds."""
    own = placed[load]
    footprint, tile_bytes = own.footprint, own.rows * own.cols
    starts = footprint.origins[footprint.origins != SKIPPED]
    distinct = len(np.unique(starts)) * (footprint.visits / len(starts) if own.stride else 1)
    shares = [1.0]
    if distinct * tile_bytes <= room_bytes:  # each core fetches all of it once
        shares.append(cores * distinct / footprint.visits)
    if own.stride is not None and own.cols < SECTOR_BYTES:  # the next steps find the rest of the sector
        shares.append(max(abs(own.stride), len(starts) / footprint.visits * SECTOR_BYTES) / SECTOR_BYTES)
    for op, earlier in placed.items():
        if op.name in LOADS and op.line < load.line and earlier.tensor is own.tensor:
            steps = 1 if op.scope is load.scope else earlier.footprint.visits / cores / blocks
            if steps * earlier.rows * earlier.cols <= room_bytes:
                shares.append(1 - _overlap(earlier, own))
    return min(shares)


def _overlap(first: Placed, second: Placed) -> float:
    """The share of the second's tile that the first's covers, in a block halfway through the launch."""
    if len(first.origins) != len(second.origins):
        return 0
    middle = len(first.origins) // 2
    rows, cols = divmod(abs(int(first.origins[middle] - second.origins[middle])), second.tensor.cols)
    return max(0, min(1, (first.rows - rows) / second.rows)) * max(
        0, min(1, (first.cols - cols) / second.cols)
    )
