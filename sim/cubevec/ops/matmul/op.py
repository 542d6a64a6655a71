"""`matmul` and `grouped_matmul` as pipelines of launches: quantise, dequantise, the product, its epilogue."""

from dataclasses import replace

from cubevec.hardware.schedule import Schedule, flattened
from cubevec.number_formats.catalog import BF16
from cubevec.ops.catalog import KERNELS
from cubevec.ops.dequant.kernel import stored_weights, write_dequant
from cubevec.ops.dequant.schedule import Weights, plan_launch
from cubevec.ops.matmul.blocks import output_blocks
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.epilogue import Epilogue, EpilogueStep, plan_epilogues
from cubevec.ops.matmul.finish import write_finish
from cubevec.ops.matmul.kernel import product
from cubevec.ops.matmul.operand_types import OperandTypes, operand_types
from cubevec.ops.matmul.plan import converted_experts, plan_matmul, vector_cores
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import vector_keys
from cubevec.tile.transfers import scale_tensor


@KERNELS.register("matmul")
@KERNELS.register("grouped_matmul")
def matmul(builder: ProgramBuilder, case: ProductCase, stated: Schedule) -> Schedule:
    """C = A x W^T, for one weight or for one an expert."""
    a_types, w_types = operand_types(case, builder.chip, stated)
    problem, s = plan_matmul(case, builder.chip, stated, a_types, w_types)
    keys = vector_keys(s.style, vector_cores(builder.chip, stated.cores))

    a = _activations(builder, keys, case, a_types)
    weights = Weights(case.n, case.k, w_types.stored, problem.w_layout)
    experts = converted_experts(case, s.dequant_experts)
    w = stored_weights(builder, keys, weights, s.transpose_weights, len(case.counts), experts)
    late_scales = [
        EpilogueStep(name, scale_tensor(builder, tensor, types.late_scales))
        for name, tensor, types in (("a_scales", a, a_types), ("w_scales", builder.named["w"], w_types))
        if types.late_scales
    ]
    if a.dtype != problem.left and s.loop.a_chain is None:
        narrow = a
        a = builder.tensor("a_workspace", case.rows, case.k, problem.left, temporary=True)
        stored = Weights(case.rows, case.k, narrow.dtype, narrow.layout)
        widening = plan_launch(builder.chip, stated.only("style"), stored, a.dtype, keys.cores)
        write_dequant(builder, keys, widening, narrow, a, name="dequant_a")
    if s.serial:
        options = {"batch": w.batch, "layout": w.layout, "temporary": True}
        narrow, w = w, builder.reused_tensor("workspace", case.n, case.k, problem.right, **options)
        write_dequant(builder, replace(keys, stages=s.serial.dequant_stages), s.serial, narrow, w, experts)

    own, *later = plan_epilogues(
        builder, case, late_scales, s.fuse_epilogue is not False, s.loop.tiles.tile_n
    )
    blocks, partials = output_blocks(problem, s.loop), None
    if blocks.parts:
        shape = blocks.part_shape
        partials = builder.reused_tensor(
            "partials", *shape, problem.accumulator, batch=blocks.parts, temporary=True
        )
    product(TileKernel(builder, "matmul", s.loop.keys), problem, s.loop, blocks, a, w, partials, own)

    if partials:
        write_finish(builder, keys, "epilogue", partials, own, case.counts, blocks.split_tiles)
    result = own.out
    for epilogue in later:
        assert result
        name = epilogue.steps[0].name if epilogue.steps else "requantize"
        write_finish(builder, keys, name, result, epilogue, case.counts)
        result = epilogue.out or result
    return flattened(s)


def _activations(builder: ProgramBuilder, keys: VectorKeys, case: ProductCase, types: OperandTypes) -> Tensor:
    """A in its stored format: given so, or quantised by a launch."""
    if not case.quantize_a:
        return builder.tensor("a", case.rows, case.k, types.stored)
    given = builder.tensor("a", case.rows, case.k, BF16)
    quantized = builder.tensor("a_quantized", case.rows, case.k, types.stored, temporary=True)
    if types.late_scales:
        builder.share_scales(quantized, scale_tensor(builder, quantized, types.late_scales))
    write_finish(builder, keys, "quantize_a", given, Epilogue((), quantized), (case.rows,))
    return quantized
