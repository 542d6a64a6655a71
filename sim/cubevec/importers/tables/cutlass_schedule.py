"""A CUTLASS kernel's schedule, from the profiler's columns and the kernel's name.

The rules follow NVIDIA/cutlass at 7107b05: gemm_operation.py, threadblock_swizzle.h, tile_scheduler_params.h.
"""

import re
from math import prod

from cubevec.arithmetic import ceil_div, round_up
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Settings

_COLUMNS = {
    "tile_m": "cta_m",
    "tile_n": "cta_n",
    "tile_k": "cta_k",
    "stages": "stages",
    "split_k": "split_k_slices",
    "cluster_m": "cluster_m",
    "cluster_n": "cluster_n",
}
_CLUSTER_IN_NAME = re.compile(r"_\d+x\d+x\d+_([1-9]\d?)x([1-9]\d?)x1_")
_LEAST_TILES_FOR_SWIZZLE = {8: 6, 4: 3, 2: 2}
_SWIZZLE_OF_2X = 8
_HOPPER = 90


def read_schedule(record: Record, m: int, n: int, out_by_column: bool) -> Settings:
    """The schedule keys that the row states."""
    sizes = {key: record.size(column, 0, least=0) for key, column in _COLUMNS.items()}
    sizes["warps"] = prod(record.size(f"warps_{axis}", 0, least=0) for axis in "mnk")
    kernel = record.text("operation").lower()
    is_stream_k = "stream_k" in kernel or "streamk" in kernel
    if cluster := _CLUSTER_IN_NAME.search(kernel):  # the cluster columns can wrongly read 1
        sizes["cluster_m"], sizes["cluster_n"] = map(int, cluster.groups())
    if "_2sm" in kernel:  # the tile is that of a pair of SMs
        sizes["tile_m"], sizes["cluster_m"] = sizes["tile_m"] // 2, max(2, sizes["cluster_m"])
    is_3x = "cutlass3x" in kernel
    is_2x = not is_3x and ("cutlass_" in kernel or 0 < record.size("min_cc", 0, least=0) < _HOPPER)
    if is_3x and not is_stream_k:
        sizes["split_k"] = 1  # no other 3.x scheduler is given the slices
    is_swapped = is_2x and out_by_column  # it computes the transposed product, whose result is row-major
    if is_swapped:
        sizes["tile_m"], sizes["tile_n"] = sizes["tile_n"], sizes["tile_m"]
    schedule: Settings = {key: value for key, value in sizes.items() if value}
    if is_stream_k:
        schedule["stream_k"] = "true"
    if not (sizes["tile_m"] and sizes["tile_n"]):
        return schedule
    schedule["swap_operands"] = "true" if is_swapped else "false"
    down, across = ceil_div(m, sizes["tile_m"]), ceil_div(n, sizes["tile_n"])
    if is_2x:  # it ignores the profiler's raster order and swizzle
        return schedule | _order(is_swapped, _swizzle(_SWIZZLE_OF_2X, down if is_swapped else across), 1)
    cluster_shape = sizes["cluster_m"] or 1, sizes["cluster_n"] or 1
    return schedule | _order_of_3x(record, down, across, cluster_shape)


def _order_of_3x(record: Record, down: int, across: int, cluster: tuple[int, int]) -> Settings:
    raster, swizzle = record.text("raster_order").lower(), record.size("swizzle_size", 1, least=0) or 1
    if not raster:
        return {}
    is_sm100 = "_sm10" in record.text("operation").lower()
    if is_sm100:
        down, across = ceil_div(down, cluster[0]), ceil_div(across, cluster[1])
    else:
        swizzle = _swizzle(swizzle, min(down, across))
        down, across = round_up(down, swizzle * cluster[0]), round_up(across, swizzle * cluster[1])
    along_n = raster == "along_n" or (raster == "heuristic" and across <= down)
    order = _order(along_n, swizzle, cluster[0])
    return order | {"order": "swizzle_m"} if is_sm100 and order["order"] == "banded" else order


def _swizzle(most: int, tiles: int) -> int:
    return next(
        (size for size, least in _LEAST_TILES_FOR_SWIZZLE.items() if most >= size and tiles >= least), 1
    )


def _order(along_n: bool, swizzle: int, cluster_m: int) -> Settings:
    """A band is `swizzle` clusters wide. Our only bands of columns turn back at each end."""
    if swizzle == 1:
        return {"order": "row" if along_n else "column"}
    return {"order": "banded" if along_n else "swizzle_n", "band": swizzle * cluster_m}
