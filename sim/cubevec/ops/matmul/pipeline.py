"""`matmul` and `grouped_matmul` as pipelines of launches: quantise, dequantise, the product, its epilogue."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.number_formats.catalog import SparseFormat
from cubevec.ops.catalog import KERNELS
from cubevec.ops.matmul.blocks import OutputBlocks, output_blocks
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.epilogue import BF16, Epilogue, Step, plan_epilogues, quantizing
from cubevec.ops.matmul.operand_types import OperandTypes, operand_types
from cubevec.ops.matmul.product import MAIN_LOOPS, MainLoop, Problem, Product
from cubevec.ops.vector.cast import Rectangles, bands, write_cast, write_epilogue
from cubevec.ops.vector.dequant import write_dequant
from cubevec.ops.vector.quantize import write_row_quantize
from cubevec.ops.vector.transpose import layout_in_use, stored_weights
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.stored import scale_tensor


class _VectorStages(NamedTuple):
    """Writes the launches that only use the vector cores."""

    builder: ProgramBuilder
    counts: tuple[int, ...]
    schedule: Schedule
    cores: int | None

    def finish(self, source: Tensor, epilogue: Epilogue, name: str, tiles: Rectangles | None = None) -> None:
        builder, scales, rows = self.builder, epilogue.out_scales, sum(self.counts)
        by_expert = any(step.tensor and step.tensor.batch > 1 for step in epilogue.steps)
        rectangles = tiles or bands(self.counts if by_expert else (rows,), source)
        if epilogue.only_casts and epilogue.out:
            write_cast(builder, source, epilogue.out, self.schedule, self.cores, rectangles)
        elif scales and not scales.dtype.block_cols:
            write_row_quantize(builder, source, scales, self.schedule, self.cores, rows, name)
        else:
            write_epilogue(builder, source, epilogue, self.schedule, self.cores, rectangles, name)


@KERNELS.register("matmul")
@KERNELS.register("grouped_matmul")
def matmul(builder: ProgramBuilder, case: ProductCase, schedule: Schedule) -> Schedule:
    """C = A x W^T, for one weight or for one an expert."""
    chip = builder.chip
    a_types, w_types = operand_types(case, chip, schedule)
    cores = _vector_cores(chip, schedule.cores)
    problem, main_loop, schedule = plan_matmul(case, chip, schedule)
    stages = _VectorStages(builder, case.counts, schedule.only("style"), cores)
    experts = [at for at, count in enumerate(case.counts) if count or schedule.dequant_experts == "all"]

    a = _activations(stages, case, a_types)
    shape = (len(case.counts), case.n, case.k)
    w = stored_weights(builder, shape, problem.w_dtype, case.w_layout, schedule, cores, experts)
    late_scales = [
        Step(name, scale_tensor(builder, tensor, types.late_scales))
        for name, tensor, types in (("a_scales", a, a_types), ("w_scales", _named(builder, "w"), w_types))
        if types.late_scales
    ]
    if a.dtype != problem.left and not main_loop.widens_a(schedule):
        widened = builder.tensor("a_workspace", case.rows, case.k, problem.left, temporary=True)
        write_dequant(builder, a, widened, stages.schedule, cores, name="dequant_a")
        a = widened
    if schedule.pipeline == "serial":
        options = {"batch": w.batch, "layout": w.layout, "temporary": True}
        workspace = builder.reused_tensor("workspace", case.n, case.k, problem.right, **options)
        schedule, w = write_dequant(builder, w, workspace, schedule, cores, experts), workspace

    assert schedule.tile_n
    own, *later = plan_epilogues(
        builder, case, late_scales, schedule.fuse_epilogue is not False, schedule.tile_n
    )
    blocks = output_blocks(case.counts, case.n, case.k, schedule)
    partials = _partials(builder, problem, blocks)
    fused = None if own.only_casts or blocks.columns["partial"].all() else own
    out = own.out or next(step.tensor for step in own.steps if step.tensor and step.kind.writes)
    schedule = main_loop.write(builder, Product(problem, a, w, out, partials, blocks, fused), schedule)
    if partials:
        stages.finish(partials, own, "epilogue", _split_tiles(blocks, case.counts))
    result = own.out
    for epilogue in later:
        assert result
        stages.finish(result, epilogue, epilogue.steps[0].name if epilogue.steps else "requantize")
        result = epilogue.out or result
    return schedule


def plan_matmul(case: ProductCase, chip: Chip, schedule: Schedule) -> tuple[Problem, MainLoop, Schedule]:
    """The product as the cube sees it, who runs it, and the schedule with its pipeline and tiles chosen."""
    assert schedule.style
    main_loop = MAIN_LOOPS[load_style(schedule.style).main_loop]
    a, w = operand_types(case, chip, schedule)
    layout = layout_in_use(case.w_layout, schedule)
    problem = Problem(
        case.counts, case.n, case.k, a.multiplied, w.multiplied, w.stored, layout, case.out_dtype
    )
    if a.stored != a.multiplied:
        problem = replace(problem, a_dtype=a.stored)
    if schedule.upcast == "auto":  # without weights to look at, nothing proves FP8 exact
        widened = w.multiplied.element if w.multiplied != w.stored else None
        schedule = schedule.model_copy(update={"upcast": widened if widened in ("bf16", "fp16") else None})
    if case.epilogue or case.out_dtype.scale:
        schedule = schedule.with_defaults(fuse_epilogue=True)
    if (case.epilogue and schedule.fuse_epilogue) or a.late_scales or w.late_scales:
        schedule = schedule.with_defaults(cast_on="store")  # the epilogue converts
    if w.multiplied == w.stored and case.schedule.pipeline is None:
        schedule = schedule.model_copy(update={"pipeline": "native"})  # whatever the style would do
    elif schedule.pipeline is None:
        whole_weight = schedule.dequant_order or schedule.dequant_experts == "all"
        pipeline = "serial" if whole_weight else main_loop.default_pipeline(problem, chip, schedule)
        schedule = schedule.with_defaults(pipeline=pipeline)
    if schedule.dequant_experts == "all" and schedule.pipeline in ("overlapped", "fused"):
        raise InputError(
            f"dequant_experts: pipeline {schedule.pipeline} only converts what it multiplies; "
            "use pipeline: serial to dequantise all experts"
        )
    if case.op == "grouped_matmul" and schedule.pipeline != "native":
        schedule = schedule.with_defaults(dequant_experts="active")
    if schedule.tile_m or schedule.tile_n or schedule.tile_k or schedule.stream_k:
        schedule = schedule.with_defaults(split_k=1)
    schedule = main_loop.complete(problem, chip, schedule).with_defaults(cast_on="store")
    _check_tiles(case, problem, schedule)
    return problem, main_loop, schedule


def _check_tiles(case: ProductCase, problem: Problem, schedule: Schedule) -> None:
    assert schedule.tile_n and schedule.tile_k
    if "swiglu" in case.epilogue and schedule.fuse_epilogue and schedule.tile_n % 2:
        raise InputError(
            f"tile_n: a fused swiglu takes pairs of columns; make it even, not {schedule.tile_n}"
        )
    if isinstance(problem.right, SparseFormat):
        span = problem.right.metadata.block_cols
        if schedule.tile_k % span:
            raise InputError(f"tile_k: sparse weights need a multiple of {span}, not {schedule.tile_k}")


def _vector_cores(chip: Chip, cube_cores: int | None) -> int | None:
    """The vector cores that go with a stated number of cube cores; None is all."""
    if not cube_cores or cube_cores >= chip.cube_core.count:
        return None
    return max(1, cube_cores * chip.vector_core.count // chip.cube_core.count)


def _activations(stages: _VectorStages, case: ProductCase, types: OperandTypes) -> Tensor:
    """A in its stored format: given so, or quantised by a launch."""
    builder = stages.builder
    if not case.quantize_a:
        return builder.tensor("a", case.rows, case.k, types.stored)
    given = builder.tensor("a", case.rows, case.k, BF16)
    quantized = builder.tensor("a_quantized", case.rows, case.k, types.stored, temporary=True)
    every_row = stages._replace(counts=(case.rows,))
    every_row.finish(given, quantizing(builder, quantized, types.late_scales), "quantize_a")
    return quantized


def _named(builder: ProgramBuilder, name: str) -> Tensor:
    return next(tensor for tensor in reversed(builder.tensors) if tensor.name == name)


def _split_tiles(blocks: OutputBlocks, counts: tuple[int, ...]) -> Rectangles | None:
    """What stream-K left to sum. Each part is one tile, so it lies at the corner of its matrix."""
    if not blocks.split_tiles:
        return None
    row = blocks.split_tiles["row"]
    expert = np.searchsorted(np.cumsum(counts), row, side="right")
    return blocks.split_tiles | {"source_row": 0 * row, "expert": expert}


def _partials(builder: ProgramBuilder, problem: Problem, blocks: OutputBlocks) -> Tensor | None:
    if not blocks.parts:
        return None
    shape = (sum(problem.counts), problem.n)
    if blocks.split_tiles:
        shape = (int(blocks.split_tiles["rows"].max()), int(blocks.split_tiles["cols"].max()))
    return builder.reused_tensor("partials", *shape, problem.accumulator, batch=blocks.parts, temporary=True)
