"""A matmul's search space."""

from contextlib import suppress
from typing import get_args

from cubevec.arithmetic import ceil_div, round_up
from cubevec.errors import InputError
from cubevec.hardware.schedule import Pipeline
from cubevec.hardware.style import load_style
from cubevec.ops.catalog import lower
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.settings import Job
from cubevec.ops.spaces.chain_choices import other_chains
from cubevec.ops.spaces.space import CHOICES, Point, SearchAxis, each_value, listed_axis

_SIDES = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_DEPTHS = (32, 64, 128, 256, 512, 1024, 2048)
_MOST_STAGES = 5
_SPLITS = (2, 3, 4, 6, 8, 12, 16)
_CLUSTERS = ((1, 1), (2, 1), (1, 2), (2, 2))
_BANDS = (3, 8, 16)
_LEAST_SPLIT_DEPTH = 256
_MOST_SPLIT_WAVES = 4  # with more blocks than this for each core, a split has no idle core to fill
_MOST_TILE_SHRINK = 16  # against the default tile's area
_DEQUANT_COLS = (256, 512, 1024, 2048, 4096)
_DEQUANT_BLOCKS = ((8, 2048), (32, 512), (128, 512))
_VARIANT_KEYS = (
    "shuffle_k",
    "cluster_m",
    "cluster_n",
    "swap_operands",
    "persistent",
    "blocks_per_core",
    "warps",
)


def _pipeline_defaults(job: Job, default: Point) -> dict[str, Point]:
    """The default schedule of each pipeline that the chip allows and that has a use for the stated keys."""
    defaults, stated = {default["pipeline"]: default}, job.case.schedule.stated()
    if default["pipeline"] == "native" or stated.keys() & {"pipeline", "dequant_order"}:
        return defaults
    for pipeline in get_args(Pipeline):
        with suppress(InputError):
            used = lower(job.scheduled({"pipeline": pipeline}).case, job.chip, False).schedule.stated()
            if stated.keys() & default.keys() <= used.keys():
                defaults.setdefault(pipeline, used)
    return defaults


class ProductAxes:
    """The choices of a matmul. Each leaves out the options that cannot matter, given the earlier ones."""

    def __init__(self, job: Job, case: ProductCase, default: Point) -> None:
        self._case, self._default, self._cores = case, default, default["cores"]
        self._style = load_style(default["style"])
        self._defaults = _pipeline_defaults(job, default)
        self._chains = other_chains(job, default)

    def axes(self) -> list[SearchAxis]:
        """In the order in which they are decided."""
        return [
            listed_axis(each_value("pipeline", self._defaults), leading=True),
            SearchAxis(("tile_m",), self._tile_m, leading=True),
            SearchAxis(("tile_n",), self._tile_n, leading=True),
            SearchAxis(("split_k", "stream_k"), self._splits, leading=True),
            SearchAxis(("tile_k", "stages"), self._buffers),
            SearchAxis(("order", "band"), self._orders),
            SearchAxis(_VARIANT_KEYS, self._variants),
            SearchAxis(("panel_k", "workspace_slots"), self._panels),
            SearchAxis(("dequant_rows", "dequant_cols", "dequant_order"), self._dequant_blocks),
            SearchAxis(("dequant_chain",), self._chain_options),
        ]

    def _value(self, point: Point, key: str) -> int:
        return int(point.get(key) or self._default[key])

    def _uses(self, point: Point, key: str) -> bool:
        return key in self._defaults.get(point.get("pipeline", ""), self._default)

    def _grid(self, point: Point) -> tuple[int, int, int]:
        """The tiles down the tallest expert, across, and in all."""
        tile_m, tile_n = self._value(point, "tile_m"), self._value(point, "tile_n")
        downs, across = (
            [ceil_div(count, tile_m) for count in self._case.counts],
            ceil_div(self._case.n, tile_n),
        )
        return max(downs), across, sum(downs) * across

    def _depth(self, point: Point) -> int:
        return ceil_div(self._case.k, point.get("split_k", 1))

    def _tile_m(self, point: Point) -> list[Point]:
        return each_value("tile_m", _sides(max(self._case.counts), [self._default["tile_m"]]))

    def _tile_n(self, point: Point) -> list[Point]:
        tile_m = self._value(point, "tile_m")
        down = sum(ceil_div(count, tile_m) for count in self._case.counts)
        whole_waves = [ceil_div(self._case.n, max(1, self._cores * waves // down)) for waves in (1, 2)]
        fitted = [round_up(side, _SIDES[0]) for side in whole_waves if side < _SIDES[-1]]
        sides = _sides(self._case.n, [self._default["tile_n"], *fitted])
        least = self._default["tile_m"] * self._default["tile_n"] / _MOST_TILE_SHRINK / tile_m
        return each_value("tile_n", [side for side in sides if side >= least] or sides[-1:])

    def _splits(self, point: Point) -> list[Point]:
        tiles = self._grid(point)[2]
        most = min(self._case.k // _LEAST_SPLIT_DEPTH, self._cores * _MOST_SPLIT_WAVES // tiles)
        splits = sorted(split for split in {*_SPLITS, self._default["split_k"]} if 1 < split <= most)
        streams = tiles % self._cores and self._case.k >= 2 * _LEAST_SPLIT_DEPTH
        whole = {"split_k": 1, "stream_k": False} if self._default.get("stream_k") else {"split_k": 1}
        return [
            whole,
            *each_value("split_k", splits),
            *([{"split_k": 1, "stream_k": True}] if streams else []),
        ]

    def _buffers(self, point: Point) -> list[Point]:
        depth, usual = self._depth(point), self._default["tile_k"]
        depths = [tile_k for tile_k in _DEPTHS if usual / 2 <= tile_k <= usual * 4 and tile_k < 2 * depth]
        counts = sorted(
            {*CHOICES["stages"], min(self._default["stages"] + 1, _MOST_STAGES)}
            - {self._style.schedule.stages}
        )
        options: list[Point] = [{}]
        for tile_k in depths:
            filled = [count for count in counts if count <= ceil_div(depth, tile_k)]
            options += [{"tile_k": tile_k}, *({"tile_k": tile_k, "stages": count} for count in filled)]
        return options

    def _orders(self, point: Point) -> list[Point]:
        down, across, tiles = self._grid(point)
        if min(down, across) == 1 or tiles <= self._cores:
            return [{}]
        swizzles = self._default["order"].startswith("swizzle")
        walks = {"swizzle_m": down, "swizzle_n": across} if swizzles else {"banded": down}
        banded = [{"order": order, "band": band} for order in walks for band in _BANDS if band < walks[order]]
        return [{}, {"order": "row"}, {"order": "column"}, *banded]

    def _variants(self, point: Point) -> list[Point]:
        """One departure from how the kernel would write this tiling."""
        down, across, tiles = self._grid(point)
        options: list[Point] = []
        if tiles > 1 and "shuffle_k" in self._default:
            options.append({"shuffle_k": not self._default["shuffle_k"]})
        if self._style.shared_memory.producer_warp:
            shapes = [(m, n) for m, n in _CLUSTERS if m <= down and n <= across and not point.get("stream_k")]
            options += [{"cluster_m": m, "cluster_n": n} for m, n in shapes if tiles > 1]
            options += each_value("swap_operands", (False, True))
            if tiles * point.get("split_k", 1) > self._cores:
                options += [{"persistent": not self._default.get("persistent")}, {"blocks_per_core": 2}]
        else:  # the warps that multiply also load, and the compiler decides the rest
            options += each_value("warps", CHOICES["warps"])
        return [{}, *(option for option in options if option.keys() <= self._default.keys())]

    def _panels(self, point: Point) -> list[Point]:
        if not self._uses(point, "panel_k"):
            return [{}]
        tile_k = self._value(point, "tile_k")
        depths = [tile_k * steps for steps in (1, 2, 4, 8) if tile_k * steps < self._depth(point)]
        return [{}] + [{"panel_k": depth, "workspace_slots": slots} for depth in depths for slots in (2, 4)]

    def _chain_options(self, point: Point) -> list[Point]:
        return [{}, *(self._chains if self._uses(point, "dequant_chain") else ())]

    def _dequant_blocks(self, point: Point) -> list[Point]:
        if not self._uses(point, "dequant_cols"):
            return [{}]
        width = self._case.n if self._case.w_layout == "kn" else self._case.k
        if not self._uses(point, "dequant_order"):  # the blocks lie inside a tile or a panel
            return [{}, *each_value("dequant_cols", (cols for cols in (128, 256) if cols < width))]
        blocks = [
            {"dequant_rows": rows, "dequant_cols": cols, "dequant_order": "column"}
            for rows, cols in _DEQUANT_BLOCKS
            if cols < width
        ]
        return [{}, *each_value("dequant_cols", (cols for cols in _DEQUANT_COLS if cols < width)), *blocks]


def _sides(extent: int, also: list[int]) -> list[int]:
    """The usual sides, and powers of two to twice the largest of `also`, up to the first that covers the extent."""
    whole = round_up(extent, _SIDES[0])
    covering = 1 << (whole - 1).bit_length()
    larger = (2**power for power in range(_SIDES[-1].bit_length(), (2 * max(also)).bit_length()))
    usual = [side for side in (*_SIDES, *larger) if side < whole or side == covering]
    return sorted({*usual, *also, min(whole, _SIDES[-1])})
