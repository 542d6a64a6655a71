"""`matmul` and `grouped_matmul` as pipelines of launches: transpose, dequant, the product, cast."""

from cubevec.errors import InputError
from cubevec.kernels.cast import write_cast
from cubevec.kernels.catalog import KERNELS
from cubevec.kernels.dequant import write_dequant
from cubevec.kernels.operand_types import cube_types
from cubevec.kernels.output_blocks import OutputBlocks, output_blocks
from cubevec.kernels.product import MAIN_LOOPS, MainLoop, Problem, Product
from cubevec.kernels.transpose import layout_in_use, stored_weights
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.spec.chip import Chip
from cubevec.spec.ops.matmul import ProductCase
from cubevec.spec.schedule import Schedule
from cubevec.spec.style import load_style


@KERNELS.register("matmul")
@KERNELS.register("grouped_matmul")
def matmul(builder: ProgramBuilder, case: ProductCase, schedule: Schedule) -> Schedule:
    """C = A x W^T, for one weight or for one an expert."""
    if case.out_dtype.scale:
        raise InputError(f"out_dtype: a matmul gives a plain type such as bf16, not {case.out_dtype.name}")
    chip, stated_cores = builder.chip, schedule.cores
    problem, main_loop, schedule = plan_matmul(case, chip, schedule)
    vector_cores = stated_cores and max(1, stated_cores * chip.vector_core.count // chip.cube_core.count)
    if stated_cores and stated_cores >= chip.cube_core.count:
        vector_cores = None
    experts = [at for at, count in enumerate(case.counts) if count or schedule.dequant_experts == "all"]

    a = builder.tensor("a", case.rows, case.k, case.a_dtype.for_activations())
    if a.dtype != problem.left:
        widened = builder.tensor("a_workspace", case.rows, case.k, problem.left, temporary=True)
        write_dequant(builder, a, widened, schedule.only("style"), vector_cores, name="dequant_a")
        a = widened
    shape = (len(case.counts), case.n, case.k)
    w = stored_weights(builder, shape, case.w_dtype, case.w_layout, schedule, vector_cores, experts)
    if schedule.pipeline == "serial":
        options = {"batch": w.batch, "layout": w.layout, "temporary": True}
        workspace = builder.tensor("workspace", case.n, case.k, problem.right, **options)
        schedule, w = write_dequant(builder, w, workspace, schedule, vector_cores, experts), workspace

    out = builder.tensor("out", case.rows, case.n, case.out_dtype)
    blocks = output_blocks(case.counts, case.n, case.k, schedule)
    partials = _partials(builder, problem, blocks)
    schedule = main_loop.write(builder, Product(problem, a, w, out, partials, blocks), schedule)
    if partials:
        write_cast(builder, partials, out, schedule.only("style"), vector_cores, blocks.split_tiles)
    return schedule


def plan_matmul(case: ProductCase, chip: Chip, schedule: Schedule) -> tuple[Problem, MainLoop, Schedule]:
    """The product as the cube sees it, who runs it, and the schedule with its pipeline and tiles chosen."""
    assert schedule.style
    main_loop = MAIN_LOOPS[load_style(schedule.style).main_loop]
    left, right = cube_types(case, chip, schedule)
    layout = layout_in_use(case.w_layout, schedule)
    problem = Problem(case.counts, case.n, case.k, left, right, case.w_dtype, layout, case.out_dtype)
    if right == case.w_dtype and case.schedule.pipeline is None:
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
    return problem, main_loop, main_loop.complete(problem, chip, schedule).with_defaults(cast_on="store")


def _partials(builder: ProgramBuilder, problem: Problem, blocks: OutputBlocks) -> Tensor | None:
    if not blocks.parts:
        return None
    shape = (sum(problem.counts), problem.n)
    if blocks.split_tiles:
        shape = (int(blocks.split_tiles["rows"].max()), int(blocks.split_tiles["cols"].max()))
    return builder.tensor("partials", *shape, problem.accumulator, batch=blocks.parts, temporary=True)
