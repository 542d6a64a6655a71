"""The schedules that differ a little from one that was used, whether or not they lie on a space's axes."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

from cubevec.arithmetic import power_of_two_within, round_up
from cubevec.ops.settings import Job
from cubevec.ops.spaces.chain_choices import other_chains
from cubevec.ops.spaces.space import CHOICES, TILE_KEYS, Point

_KEPT = ("pipeline", "tile_m", "tile_n", "split_k")
_SCALED = (
    "tile_m",
    "tile_n",
    "split_k",
    "tile_k",
    "band",
    "panel_k",
    "dequant_cols",
    "dequant_transfer_rows",
)
_PAIRS = (("tile_m", "tile_n"), ("tile_n", "split_k"), ("tile_m", "split_k"))
_OTHERS: dict[str, tuple[Any, ...]] = {
    "shuffle_k": CHOICES["shuffle_k"],
    "fuse_epilogue": (False,),
    "stages": CHOICES["stages"],
    "persistent": CHOICES["persistent"],
    "order": ("row", "column"),
    "dequant_stages": CHOICES["dequant_stages"],
    "blocks_per_core": CHOICES["blocks_per_core"],
    "workspace_slots": (4,),
}
_SIDE_MULTIPLE = 16


def with_tiling(used: Point, stated: Point) -> Point:
    """What was stated, with the pipeline and the tiles that followed from it."""
    return stated | {key: used[key] for key in _KEPT if key in used}


def neighbours(job: Job, used: Point, stated: Point) -> Iterator[Point]:
    """Keys that a move does not name follow from the others again, unless an earlier move stated them."""
    changes = [*other_chains(job, used)]
    for key, values in _OTHERS.items():
        changes += [{key: value} for value in values if used.get(key, value) != value]
    changes += _sizes(used)
    if stated.get("fuse_epilogue") is False:  # fusing may have lost only because its tiles were too wide
        changes += [_scaled(used, tile_n=factor) | {"fuse_epilogue": True} for factor in (0.5, 0.25)]
    cores = used.get("cores", job.chip.vector_core.count)
    changes += [*_steps(used), *_dequant_blocks(used), *fewer_cores(cores)]
    yield from (with_tiling(used, stated) | change for change in changes)
    if "tile_k" not in used and {"split_k", "persistent"} <= used.keys():
        yield {"split_k": 1, "persistent": True, "stages": 3}  # long loops, in place of many parts


def fewer_cores(cores: int) -> list[Point]:
    """Starting a core takes time, which small work may not repay."""
    return [{"cores": cores // share} for share in (2, 4, 8) if cores >= share]


def _scaled(used: Point, **factors: float) -> Point:
    sizes = {key: max(1, round(used[key] * factor)) for key, factor in factors.items()}
    return {key: round_up(size, _SIDE_MULTIPLE) if key in TILE_KEYS else size for key, size in sizes.items()}


def _sizes(used: Point) -> Iterator[Point]:
    for key in _SCALED:
        yield from (_scaled(used, **{key: factor}) for factor in (2, 0.5, 4, 0.25) if key in used)
    for pair in _PAIRS:
        for factors in ((2, 0.5), (0.5, 2), (2, 2), (0.5, 0.5)) if set(pair) <= used.keys() else ():
            yield _scaled(used, **dict(zip(pair, factors, strict=True)))
    for key, other in permutations(("tile_m", "tile_n")):
        if (side := power_of_two_within(used.get(key, 1))) < used.get(key, 1):
            yield from ({key: size} for size in (side, 2 * side))
            if other in used:
                yield {key: side} | _scaled(used, **{other: 2})
    for key in ("tile_m", "tile_n", "split_k"):
        yield from (_scaled(used, **{key: factor}) for factor in (1.5, 0.75) if key in used)


def _steps(used: Point) -> Iterator[Point]:
    """A matmul's steps along k: more and shallower ones, or deeper ones, for which a narrower tile has room."""
    if "tile_k" not in used:
        return
    yield from (_scaled(used, tile_k=0.5) | {"stages": stages} for stages in (3, 4))
    for side in ("tile_m", "tile_n"):
        yield from (_scaled(used, tile_k=4, **{side: share}) | {"stages": 2} for share in (0.5, 0.125))
    if "panel_k" in used:
        yield _scaled(used, tile_k=0.5, panel_k=0.25) | {"workspace_slots": 4}
    yield {"split_k": 1, "stream_k": not used.get("stream_k")}


def _dequant_blocks(used: Point) -> Iterator[Point]:
    """Taller ones that move in one transfer, and narrower ones that are dealt by column."""
    if "dequant_order" in used:
        for rows in (used["dequant_rows"], 2 * used["dequant_rows"]):
            yield {"dequant_rows": rows, "dequant_transfer_rows": rows}
        for share in (2, 8):
            yield {"dequant_cols": max(1, round(used["dequant_cols"] / share)), "dequant_order": "column"}
