"""The blocks of a matmul in schedule order: tiles of each expert's output, whole or split along K."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.ops.dequant.schedule import Slab
from cubevec.ops.matmul.schedule import LoopChoice, Problem
from cubevec.program.blocks import Blocks, check_block_count
from cubevec.program.format import Integers
from cubevec.tile.orders import visit

_EXTENTS = ("rows", "cols", "depth", "partial")
_FIELDS = ("row", "col", "k", "expert", "part", "part_row", "part_col")


class OutputBlocks(NamedTuple):
    """A block starts at `row`, `col` and `k`. If `partial`, its result goes to a `part` of the partials."""

    listed: Blocks
    tile: tuple[int, int]
    """Of a whole cluster."""
    parts: int = 0
    part_shape: tuple[int, int] = (0, 0)
    """How many matrices the partials have, and their shape."""
    split_tiles: Mapping[str, Integers] | None = None
    """Stream-K: the tiles left to sum. Each part is then one tile, not a whole matrix."""


def output_blocks(problem: Problem, loop: LoopChoice, slab: Slab | None = None) -> OutputBlocks:
    """Of the whole output, or of the columns that a slab of the weight makes. Empty experts have none."""
    s, k, (cluster_m, cluster_n) = loop.tiles, problem.k, loop.cluster
    depth = ceil_div(ceil_div(k, s.tile_k), s.split_k) * s.tile_k
    parts, tile = ceil_div(k, depth), (s.tile_m * cluster_m, s.tile_n * cluster_n)
    first_col, cols = slab[:2] if slab else (0, problem.n)
    tiles = _tiles(problem.counts, cols, tile, s.order, ceil_div(s.band or 1, cluster_m), parts)
    tiles["col"] += first_col
    if s.stream_k:
        return _stream_k(tiles, tile, k, s.tile_k, loop.workers)
    part = np.repeat(np.arange(parts), len(tiles["row"]))
    partial = parts > 1 or s.cast_on == "vector"
    columns = {name: np.tile(values, parts) for name, values in tiles.items()}
    columns |= {"k": part * depth, "depth": np.minimum(depth, k - part * depth), "part": part}
    columns |= {"partial": np.array(int(partial)), "part_row": columns["row"], "part_col": columns["col"]}
    return OutputBlocks(_listed(columns), tile, parts if partial else 0, (sum(problem.counts), problem.n))


def _listed(columns: dict[str, Integers], workers: Integers | None = None) -> Blocks:
    return Blocks(
        {name: columns[name] for name in _EXTENTS}, {name: columns[name] for name in _FIELDS}, workers
    )


def _tiles(
    counts: Sequence[int], n: int, tile: tuple[int, int], order: str, band: int, parts: int
) -> dict[str, Integers]:
    tile_m, tile_n = tile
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


def _stream_k(
    tiles: dict[str, Integers], shape: tuple[int, int], k: int, tile_k: int, workers: int
) -> OutputBlocks:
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
    columns |= {"part_row": 0 * part, "part_col": 0 * part}
    sharers = np.unique(np.searchsorted(shares, cuts[:-1], side="right"), return_inverse=True)[1]
    listed = _listed(columns, np.concatenate([np.arange(whole) % workers, sharers]))
    if not partial.any():
        return OutputBlocks(listed, shape)
    split, first, parts = np.unique(tile[partial], return_index=True, return_counts=True)
    left = {name: values[split] for name, values in tiles.items()}
    left |= {"source_row": 0 * first, "first_part": first, "parts": parts}
    return OutputBlocks(
        listed, shape, int(partial.sum()), (int(left["rows"].max()), int(left["cols"].max())), left
    )
