"""RMSNorm, RoPE, SwiGLU, the residual add, quantising, the cache write, and MoE routing and combining."""

from cubevec.hardware.chains import Chain
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.catalog import KERNELS
from cubevec.ops.vector.case import ExpertRowsCase, MoeRouteCase, RmsNormCase, RopeCase, TokenwiseCase
from cubevec.ops.vector.row_launch import FP32, Rows, RowWork, multiply_add, write_rows
from cubevec.program.builder import ProgramBuilder

INT32 = FORMATS["int32"]


@KERNELS.register("add")
def add(builder: ProgramBuilder, case: TokenwiseCase, schedule: Schedule) -> Schedule:
    """out = a + residual."""
    inputs = [_tokens(builder, case, "a"), _tokens(builder, case, "residual")]
    return _write(builder, case, schedule, inputs, ("add_fp32",), "apply_residual")


@KERNELS.register("rmsnorm")
def rmsnorm(builder: ProgramBuilder, case: RmsNormCase, schedule: Schedule) -> Schedule:
    """out = x / sqrt(mean(x * x)) * w, where x is a, or a + residual."""
    inputs = [_tokens(builder, case, "a"), Rows(builder.tensor("w", 1, case.n, case.a_dtype), shared=True)]
    outputs, squares = [_result(builder, case)], multiply_add(builder.chip.vector_unit)
    if case.residual:
        inputs.append(_tokens(builder, case, "residual"))
        outputs.append(_tokens(builder, case, "sum")._replace(operation="first_plus_last"))
        squares = ("add_fp32", *squares)
    work = RowWork(case.op, case.m, case.n, inputs, outputs, ("mul_fp32", "mul_fp32"), survey=squares)
    return _launch(builder, schedule, work)


@KERNELS.register("rope")
def rope(builder: ProgramBuilder, case: RopeCase, schedule: Schedule) -> Schedule:
    """out = a * cos + rotated(a) * sin, with each token's cosines and sines from a table."""
    angles = Rows(builder.tensor("cos_sin", case.m, case.head_dim, case.a_dtype), narrow=True)
    chain = ("mul_fp32", *multiply_add(builder.chip.vector_unit))
    inputs, outputs = [_tokens(builder, case, "a"), angles], [_result(builder, case)]
    work = RowWork(case.op, case.m, case.n, inputs, outputs, chain, col_multiple=case.head_dim)
    return _launch(builder, schedule, work)


@KERNELS.register("swiglu")
def swiglu(builder: ProgramBuilder, case: TokenwiseCase, schedule: Schedule) -> Schedule:
    """out = gate / (1 + exp(-gate)) * up, where each row of a holds gate and then up."""
    a = builder.tensor("a", case.m, 2 * case.n, case.a_dtype)
    chain = ("mul_fp32", "exp_fp32", "add_fp32", "div_fp32", "mul_fp32")
    return _write(builder, case, schedule, [Rows(a), Rows(a, first_col=case.n)], chain)


@KERNELS.register("quantize")
@KERNELS.register("kv_write")
def convert(builder: ProgramBuilder, case: TokenwiseCase, schedule: Schedule) -> Schedule:
    """out = a, in another place and perhaps another format."""
    return _write(builder, case, schedule, [_tokens(builder, case, "a")], (), "convert")


@KERNELS.register("moe_route")
def moe_route(builder: ProgramBuilder, case: MoeRouteCase, schedule: Schedule) -> Schedule:
    """A softmax and `top_k` rounds of taking the largest; then a counting sort of the choices by expert."""
    m, top_k = case.m, case.top_k
    scores = Rows(builder.tensor("a", m, case.experts, case.a_dtype))
    weights, choices, order = (
        builder.tensor(name, m, top_k, dtype)
        for name, dtype in (("weights", FP32), ("choices", INT32), ("order", INT32))
    )
    softmax, take_largest = ("max_fp32", "add_fp32", "exp_fp32", "add_fp32"), ("max_fp32", "add_fp32")
    chosen = [Rows(weights, narrow=True), Rows(choices, narrow=True)]
    _launch(
        builder, schedule, RowWork(case.op, m, case.experts, [scores], chosen, take_largest * top_k, softmax)
    )
    count_offset_place = ("add_fp32",) * 3
    sort = RowWork("moe_sort", m, top_k, [Rows(choices)], [Rows(order)], count_offset_place)
    return _launch(builder, schedule, sort)


@KERNELS.register("moe_dispatch")
def moe_dispatch(builder: ProgramBuilder, case: ExpertRowsCase, schedule: Schedule) -> Schedule:
    """Copy each token to its `top_k` rows among the experts'."""
    out = Rows(
        builder.tensor("out", case.m, case.n, case.result_dtype, batch=case.top_k), operation="convert"
    )
    return _launch(builder, schedule, RowWork(case.op, case.m, case.n, [_tokens(builder, case, "a")], [out]))


@KERNELS.register("moe_combine")
def moe_combine(builder: ProgramBuilder, case: ExpertRowsCase, schedule: Schedule) -> Schedule:
    """Each token is the weighted sum of its `top_k` rows."""
    rows = Rows(builder.tensor("a", case.m, case.n, case.a_dtype, batch=case.top_k))
    weights = Rows(builder.tensor("weights", case.m, case.top_k, FP32), narrow=True)
    return _write(
        builder, case, schedule, [rows, weights], multiply_add(builder.chip.vector_unit) * case.top_k
    )


def _tokens(builder: ProgramBuilder, case: TokenwiseCase, name: str) -> Rows:
    return Rows(builder.tensor(name, case.m, case.n, case.a_dtype))


def _result(builder: ProgramBuilder, case: TokenwiseCase) -> Rows:
    return Rows(builder.tensor("out", case.m, case.n, case.result_dtype))


def _write(
    builder: ProgramBuilder,
    case: TokenwiseCase,
    schedule: Schedule,
    inputs: list[Rows],
    chain: Chain,
    operation: str = "",
) -> Schedule:
    result = _result(builder, case)._replace(operation=operation)
    return _launch(builder, schedule, RowWork(case.op, case.m, case.n, inputs, [result], chain))


def _launch(builder: ProgramBuilder, schedule: Schedule, work: RowWork) -> Schedule:
    write_rows(builder, work, schedule, schedule.cores)
    return schedule.only("style", "cores", "l2_bypass", "dequant_stages")
