"""The blocks of a matmul in schedule order: tiles of each expert's output, whole or split along K."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule
from cubevec.program.format import Integers
from cubevec.program.launch import check_block_count
from cubevec.tile.orders import visit

_EXTENTS = ("rows", "cols", "depth", "partial")
_FIELDS = ("row", "col", "k", "expert", "part")


@dataclass(frozen=True)
class OutputBlocks:
    """An array for each of: `row`, `col`, `k` (where it starts), `rows`, `cols`, `depth`, `expert`,
    `partial` (whether its result goes to the partials) and `part` (to which matrix of them)."""

    columns: dict[str, Integers]
    parts: int
    """How many matrices the partials have; 0 if there are none."""
    workers: Integers | None = None
    """Stream-K places its blocks itself."""
    split_tiles: dict[str, Integers] | None = None
    """Stream-K: the tiles left to sum. Each part is then one tile, not a whole matrix."""

    @property
    def streamed(self) -> bool:
        """Whether stream-K split any tile."""
        return self.split_tiles is not None

    @property
    def extents(self) -> dict[str, Integers]:
        """For `launch.blocks`."""
        return {name: self.columns[name] for name in _EXTENTS}

    @property
    def fields(self) -> dict[str, Integers]:
        """For `launch.blocks`."""
        return {name: self.columns[name] for name in _FIELDS}


def output_blocks(counts: Sequence[int], n: int, k: int, schedule: Schedule) -> OutputBlocks:
    """The blocks for a complete schedule. Empty experts have none."""
    assert schedule.tile_k and schedule.split_k and schedule.cores
    if schedule.stream_k and (schedule.split_k > 1 or schedule.cast_on == "vector"):
        raise InputError("stream_k: it splits K and sums the parts itself; remove split_k and cast_on, or it")
    depth = ceil_div(ceil_div(k, schedule.tile_k), schedule.split_k) * schedule.tile_k
    parts = ceil_div(k, depth)
    tiles = _tiles(counts, n, schedule, parts)
    if schedule.stream_k:
        return _stream_k(tiles, k, schedule.tile_k, schedule.cores * (schedule.blocks_per_core or 1))
    part = np.repeat(np.arange(parts), len(tiles["row"]))
    partial = parts > 1 or schedule.cast_on == "vector"
    columns = {name: np.tile(values, parts) for name, values in tiles.items()}
    columns |= {"k": part * depth, "depth": np.minimum(depth, k - part * depth), "part": part}
    return OutputBlocks(columns | {"partial": np.full(len(part), partial, np.int64)}, parts * partial)


def _tiles(counts: Sequence[int], n: int, schedule: Schedule, parts: int) -> dict[str, Integers]:
    tile_m, tile_n, order, band = schedule.tile_m, schedule.tile_n, schedule.order, schedule.band or 1
    assert tile_m and tile_n and order
    across = ceil_div(n, tile_n)
    downs = [ceil_div(count, tile_m) for count in counts]
    check_block_count(sum(downs) * across * parts)
    visit_expert = cache(lambda down: visit(order, down, across, band))
    visits = [visit_expert(down) for down in downs if down]
    row = np.concatenate([rows for rows, _ in visits]) * tile_m
    col = np.concatenate([cols for _, cols in visits]) * tile_n
    expert = np.repeat(np.arange(len(counts)), np.multiply(downs, across))
    sizes = np.array(counts, np.int64)
    return {
        "row": (np.cumsum(sizes) - sizes)[expert] + row,
        "col": col,
        "rows": np.minimum(tile_m, sizes[expert] - row),
        "cols": np.minimum(tile_n, n - col),
        "expert": expert,
    }


def _stream_k(tiles: dict[str, Integers], k: int, tile_k: int, workers: int) -> OutputBlocks:
    """Full waves of tiles stay whole; the K steps of the last, partial wave are shared evenly."""
    count, steps = len(tiles["row"]), ceil_div(k, tile_k)
    whole = count - count % workers
    left_steps = (count - whole) * steps
    shares = np.arange(workers + 1) * left_steps // workers
    cuts = np.union1d(shares, np.arange(count - whole + 1) * steps)
    split_tile, first_step = np.divmod(cuts[:-1], steps)

    tile = np.concatenate([np.arange(whole), whole + split_tile])
    start = np.concatenate([np.zeros(whole, np.int64), first_step * tile_k])
    depth = np.minimum(np.concatenate([np.full(whole, k), np.diff(cuts) * tile_k]), k - start)
    partial = depth < k
    part = np.maximum(0, np.cumsum(partial) - 1)
    columns = {name: values[tile] for name, values in tiles.items()}
    columns |= {"k": start, "depth": depth, "part": part, "partial": partial.astype(np.int64)}
    sharers = np.unique(np.searchsorted(shares, cuts[:-1], side="right"), return_inverse=True)[1]
    dealt = np.concatenate([np.arange(whole) % workers, sharers])
    if not partial.any():
        return OutputBlocks(columns, 0, dealt)
    split, first, parts = np.unique(tile[partial], return_index=True, return_counts=True)
    split_tiles = {name: tiles[name][split] for name in ("row", "col", "rows", "cols")}
    return OutputBlocks(
        columns, int(partial.sum()), dealt, split_tiles | {"first_part": first, "parts": parts}
    )
