"""`matmul` and `grouped_matmul` as pipelines of launches: quantise, dequantise, the product, its epilogue."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.number_formats.catalog import BF16, FP32, NumberFormat
from cubevec.ops.catalog import KERNELS
from cubevec.ops.dequant.kernel import stored_weights, write_dequant
from cubevec.ops.dequant.schedule import Slab, Weights, plan_launch
from cubevec.ops.matmul.advice import advice_on
from cubevec.ops.matmul.blocks import OutputBlocks, output_blocks
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.epilogue import Epilogue, EpilogueStep, plan_epilogues
from cubevec.ops.matmul.finish import write_finish
from cubevec.ops.matmul.kernel import product
from cubevec.ops.matmul.operand_types import OperandTypes, operand_types, suits_planes
from cubevec.ops.matmul.plan import converted_experts, plan_matmul, vector_cores
from cubevec.ops.matmul.planes import join_planes, product_by_groups, write_planes
from cubevec.ops.matmul.schedule import MatmulSchedule, Problem, cube_stores
from cubevec.ops.matmul.slabs import write_slabs
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import vector_keys
from cubevec.tile.transfers import scale_tensor

_IN_PHASES = ("slabs", "planes")


@KERNELS.register("matmul")
@KERNELS.register("grouped_matmul")
def matmul(builder: ProgramBuilder, case: ProductCase, stated: Schedule) -> Schedule:
    """C = A x W^T, for one weight or for one an expert."""
    if suits_planes(case, builder.chip, stated):
        stated = stated.with_defaults(pipeline="planes")
    a_types, w_types = operand_types(case, builder.chip, stated)
    problem, s = plan_matmul(case, builder.chip, stated, a_types, w_types)
    builder.advice |= advice_on(case, s.loop)
    keys = vector_keys(s.style, vector_cores(builder.chip, stated.cores))

    a = _activations(builder, keys, case, a_types, by_library=bool(load_style(s.style).kernels))
    weights = Weights(case.n, case.k, w_types.stored, problem.w_layout)
    experts = converted_experts(case, s.dequant_experts)
    w = stored_weights(builder, keys, weights, s.transpose_weights, len(case.counts), experts)
    late_scales = [
        EpilogueStep(name, scale_tensor(builder, tensor, types.late_scales))
        for name, tensor, types in (("a_scales", a, a_types), ("w_scales", builder.named["w"], w_types))
        if types.late_scales
    ]
    with builder.one_kernel() if s.pipeline in _IN_PHASES else nullcontext():
        if s.pipeline == "planes":
            own, *later = plan_epilogues(builder, case, late_scales, s.fuse_epilogue is not False, 1)
            _by_planes(builder, keys, case, problem, s, a, w, own)
        else:
            a, w = _widened(builder, keys, stated, problem, s, a, w, experts)
            fused, tile_n = s.fuse_epilogue is not False, s.loop.tiles.tile_n
            own, *later = plan_epilogues(builder, case, late_scales, fused, tile_n)
            _product_and_sums(builder, keys, problem, s, a, w, own)
    result = own.out
    for epilogue in later:
        assert result
        name = epilogue.steps[0].name if epilogue.steps else "requantize"
        write_finish(builder, keys, name, result, epilogue, case.counts)
        result = epilogue.out or result
    return s.flat()


def _widened(
    builder: ProgramBuilder,
    keys: VectorKeys,
    stated: Schedule,
    problem: Problem,
    s: MatmulSchedule,
    a: Tensor,
    w: Tensor,
    experts: Sequence[int],
) -> tuple[Tensor, Tensor]:
    """The operands, after any launch that converts one of them whole."""
    if a.dtype != problem.left and s.loop.a_chain is None:
        narrow, a = (
            a,
            builder.tensor("a_workspace", a.rows, a.cols, problem.left, layout=a.layout, temporary=True),
        )
        stored = Weights(a.rows, a.cols, narrow.dtype, narrow.layout)
        widening = plan_launch(builder.chip, stated.only("style"), stored, a.dtype, keys.cores)
        write_dequant(builder, keys, widening, narrow, a, name="dequant_a")
    if s.serial and s.pipeline == "serial":
        options = {"batch": w.batch, "layout": w.layout, "temporary": True}
        narrow, w = w, builder.reused_tensor("workspace", w.rows, w.cols, problem.right, **options)
        write_dequant(builder, replace(keys, stages=s.serial.dequant_stages), s.serial, narrow, w, experts)
    return a, w


def _product_and_sums(
    builder: ProgramBuilder,
    keys: VectorKeys,
    problem: Problem,
    s: MatmulSchedule,
    a: Tensor,
    w: Tensor,
    epilogue: Epilogue,
) -> None:
    blocks = output_blocks(problem, s.loop)
    partials = _partials(builder, blocks, problem.accumulator) if blocks.parts else None

    if not (partials or epilogue.steps or cube_stores(problem, builder.chip)):
        epilogue = epilogue._replace(steps=(EpilogueStep("widen"),))

    def multiply(weights: Tensor, slab: Slab | None = None) -> None:
        own = output_blocks(problem, s.loop, slab) if slab else blocks
        t = TileKernel(builder, "matmul", s.loop.keys)
        product(t, problem, s.loop, own, a, weights, partials, epilogue, slab)

    if s.serial and s.pipeline == "slabs":
        converting = replace(keys, stages=s.serial.dequant_stages)
        write_slabs(builder, converting, problem, s.loop, s.serial, w, multiply)
    else:
        multiply(w)
    if partials:
        write_finish(builder, keys, "epilogue", partials, epilogue, problem.counts, blocks.split_tiles)


def _by_planes(
    builder: ProgramBuilder,
    keys: VectorKeys,
    case: ProductCase,
    problem: Problem,
    s: MatmulSchedule,
    a: Tensor,
    w: Tensor,
    epilogue: Epilogue,
) -> None:
    planes = write_planes(builder, keys, case, a, w)
    blocks, t = output_blocks(problem, s.loop), TileKernel(builder, "matmul", s.loop.keys)
    t.planes = s.planes
    partials = _partials(builder, blocks, FP32 if planes.grouped else problem.accumulator)
    if planes.grouped:
        product_by_groups(t, blocks, planes, w, s.loop.tiles.tile_k, partials)
    else:
        product(t, problem, s.loop, blocks, planes.planes, w, partials, epilogue)
    join_planes(builder, keys, planes, partials, epilogue)


def _partials(builder: ProgramBuilder, blocks: OutputBlocks, dtype: NumberFormat) -> Tensor:
    return builder.reused_tensor("partials", *blocks.part_shape, dtype, batch=blocks.parts, temporary=True)


def _activations(
    builder: ProgramBuilder, keys: VectorKeys, case: ProductCase, types: OperandTypes, by_library: bool
) -> Tensor:
    """A in its stored format: given so, or quantised by a launch."""
    layout = "nk" if case.a_layout == "mk" else "kn"
    if not case.quantize_a:
        return builder.tensor("a", case.rows, case.k, types.stored, layout=layout)
    given = builder.tensor("a", case.rows, case.k, BF16, layout=layout)
    quantized = builder.tensor("a_quantized", case.rows, case.k, types.stored, temporary=True)
    if types.late_scales:
        builder.share_scales(quantized, scale_tensor(builder, quantized, types.late_scales))
    with builder.library_kernel("vector", "quantize") if by_library else nullcontext():
        write_finish(builder, keys, "quantize_a", given, Epilogue((), quantized), (case.rows,))
    return quantized
