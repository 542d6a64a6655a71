"""From what a case states to a matmul's whole schedule."""

from importlib import import_module
from typing import Protocol, cast

from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Pipeline, Schedule
from cubevec.hardware.style import load_style
from cubevec.number_formats.catalog import SparseFormat
from cubevec.ops.catalog import style_of
from cubevec.ops.dequant.schedule import Weights, layout_in_use, plan_launch
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.digits import digits_of
from cubevec.ops.matmul.operand_types import OperandTypes
from cubevec.ops.matmul.schedule import LoopChoice, MatmulSchedule, Problem, Tiles, cube_stores
from cubevec.ops.matmul.slabs import slab_rows

_DEFAULTS = {
    "l0_tiled": "split_core_defaults",
    "scratchpad": "split_core_defaults",
    "shared_memory": "one_core_defaults.choice",
}


class Defaults(Protocol):
    """A module that chooses as a library for one kind of core would. A style names it as its `main_loop`."""

    def default_pipeline(self, problem: Problem, chip: Chip, stated: Schedule) -> Pipeline:
        """How to feed weights that the cube cannot take as stored."""

    def main_loop(self, problem: Problem, chip: Chip, stated: Schedule) -> LoopChoice:
        """The tiles and the backend's keys. The pipeline is stated."""


def plan_matmul(
    case: ProductCase, chip: Chip, stated: Schedule, a: OperandTypes, w: OperandTypes
) -> tuple[Problem, MatmulSchedule]:
    """The product as the cube sees it, and its schedule."""
    style, layout = style_of(stated), layout_in_use(case.w_layout, stated.transpose_weights)
    defaults = cast(Defaults, import_module(f"{__package__}.{_DEFAULTS[load_style(style).main_loop]}"))
    row_lengths = tuple(size for _, size in case.row_lengths.values())
    types = a.multiplied, w.multiplied, a.stored, w.stored
    problem = Problem(case.counts, case.n, case.k, *types, case.a_layout, layout, case.out_dtype, row_lengths)
    planes = 1
    if stated.pipeline == "planes":
        planes = digits_of(problem.a_dtype, problem.right).planes
        problem, stated = _for_planes(case, problem, stated, planes)
    fuse_epilogue = stated.fuse_epilogue if case.out_dtype.is_quantized else None
    if case.epilogue or case.out_dtype.scale:
        fuse_epilogue = stated.fuse_epilogue is not False
    if (case.epilogue and fuse_epilogue) or a.late_scales or w.late_scales:
        stated = stated.with_defaults(cast_on="store")  # the epilogue converts
    pipeline = _pipeline(case, chip, stated, problem, defaults)
    if stated.tile_m or stated.tile_n or stated.tile_k or stated.stream_k:
        stated = stated.with_defaults(split_k=1)
    piped = stated.model_copy(update={"pipeline": pipeline})
    finishes_in_loop = fuse_epilogue or a.late_scales or w.late_scales or not cube_stores(problem, chip)
    if (finishes_in_loop or pipeline == "planes") and chip.vector_core.count < chip.cube_core.count:
        piped = piped.with_defaults(cores=chip.vector_core.count)  # each cube core needs a vector core
    loop = defaults.main_loop(problem, chip, piped)
    if spare_rows := loop.tiles.tile_m % planes:  # a tile holds every plane of its rows
        whole = piped.model_copy(update={"tile_m": loop.tiles.tile_m - spare_rows})
        loop = defaults.main_loop(problem, chip, whole)
    _check_tiles(case, problem, loop.tiles, fuse_epilogue)
    converts_experts = case.op == "grouped_matmul" and pipeline not in ("native", "planes")
    dequant_experts, serial = stated.dequant_experts or "active" if converts_experts else None, None
    if pipeline in ("serial", "slabs"):
        weights = Weights(
            slab_rows(case.n, loop) if pipeline == "slabs" else case.n, case.k, w.stored, layout
        )
        matrices = len(converted_experts(case, dequant_experts))
        serial = plan_launch(chip, stated, weights, w.multiplied, vector_cores(chip, stated.cores), matrices)
    return problem, MatmulSchedule(
        style=style,
        pipeline=pipeline,
        loop=loop,
        serial=serial,
        dequant_experts=dequant_experts,
        transpose_weights=stated.transpose_weights,
        upcast=_upcast(stated, w),
        fuse_epilogue=fuse_epilogue,
        planes=planes,
    )


def converted_experts(case: ProductCase, dequant_experts: str | None) -> list[int]:
    """The weights that a launch before the product works on."""
    return [expert for expert, count in enumerate(case.counts) if count or dequant_experts == "all"]


def vector_cores(chip: Chip, cube_cores: int | None) -> int | None:
    """The vector cores that go with a number of cube cores; None is all."""
    if not cube_cores or cube_cores >= chip.cube_core.count:
        return None
    return max(1, cube_cores * chip.vector_core.count // chip.cube_core.count)


def _for_planes(
    case: ProductCase, problem: Problem, stated: Schedule, count: int
) -> tuple[Problem, Schedule]:
    """The product of the digits, whose sums the vector cores finish. A step along k is one group of scales."""
    fixed: dict[str, object] = {"cast_on": "vector"}
    if (group := case.w_dtype.block_shape(case.n, case.k)[1]) < case.k:
        fixed |= {"tile_k": group, "split_k": 1}
    for key, value in fixed.items():
        if getattr(stated, key) not in (None, value):
            raise InputError(f"{key}: with these weights, pipeline planes needs {value}; remove it")
    if stated.tile_m:
        stated = stated.model_copy(update={"tile_m": count * stated.tile_m})
    counts = tuple(count * rows for rows in problem.counts)
    return problem._replace(counts=counts, a_dtype=problem.left), stated.with_defaults(**fixed)


def _pipeline(
    case: ProductCase, chip: Chip, stated: Schedule, problem: Problem, defaults: Defaults
) -> Pipeline:
    converts_a = problem.left != problem.a_dtype and case.schedule.pipeline == "fused"
    if problem.right == problem.w_dtype and stated.pipeline != "planes" and not converts_a:
        return "native"  # there is nothing to convert
    if stated.pipeline == "slabs" and (len(case.counts) > 1 or stated.stream_k):
        raise InputError("pipeline: slabs is for one weight, without stream_k; use serial or overlapped")
    if stated.pipeline is None:
        whole_weight = stated.dequant_order or stated.dequant_experts == "all"
        return "serial" if whole_weight else defaults.default_pipeline(problem, chip, stated)
    if stated.dequant_experts == "all" and stated.pipeline in ("overlapped", "fused", "planes"):
        raise InputError(
            f"dequant_experts: pipeline {stated.pipeline} only converts what it multiplies; "
            "use pipeline: serial to dequantise all experts"
        )
    return stated.pipeline


def _upcast(stated: Schedule, w: OperandTypes) -> str | None:
    """Without weights to look at, nothing proves FP8 exact, so `auto` is whichever wide type was chosen."""
    if stated.upcast != "auto":
        return stated.upcast
    return w.multiplied.element if w.multiplied != w.stored and w.multiplied.bits == 16 else None


def _check_tiles(case: ProductCase, problem: Problem, tiles: Tiles, fuse_epilogue: bool | None) -> None:
    if tiles.stream_k and (tiles.split_k > 1 or tiles.cast_on == "vector"):
        raise InputError("stream_k: it splits K and sums the parts itself; remove split_k and cast_on, or it")
    if "swiglu" in case.epilogue and fuse_epilogue and tiles.tile_n % 2:
        raise InputError(f"tile_n: a fused swiglu takes pairs of columns; make it even, not {tiles.tile_n}")
    if isinstance(problem.right, SparseFormat) and tiles.tile_k % (span := problem.right.metadata.block_cols):
        raise InputError(f"tile_k: sparse weights need a multiple of {span}, not {tiles.tile_k}")
