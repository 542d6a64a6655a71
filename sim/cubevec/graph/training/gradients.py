"""The backward pass of a Graph's ops: what each one launches, and what it must have kept for that."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cubevec.arithmetic import ceil_div, round_up
from cubevec.graph.graph import GraphTensor, Node
from cubevec.number_formats.catalog import FORMATS, FP32
from cubevec.ops.settings import Settings, resolve_case

_BF16 = FORMATS["bf16"]
_MIRRORED = {"all_gather": "reduce_scatter", "reduce_scatter": "all_gather"}
_MIRRORED |= {"expert_dispatch": "expert_combine", "expert_combine": "expert_dispatch"}
_MIRRORED |= {"moe_dispatch": "moe_combine", "moe_combine": "moe_dispatch"}
_ROW_MULTIPLE = 16  # libraries pad each expert's rows
_SLOPE = ("exp", "add", "div", "fma", "mul", "mul")


class BackwardKernel(NamedTuple):
    """One kernel of an op's backward pass."""

    suffix: str
    settings: Settings
    change: str = ""
    """Its name for the gradient that arrives."""
    result: str = ""
    """And for the one that it hands on."""


_Rule = Callable[[Any], Iterator[BackwardKernel]]
_RULES: dict[str, _Rule] = {}


def backward_nodes(forward: list[Node]) -> list[Node]:
    """In the order in which they run."""
    nodes, change = [], GraphTensor("gradient", _size_bytes(forward[-1].writes))
    for node in reversed(forward):
        handed_on = change
        for launch in _RULES.get(node.case.op, _twice_its_work)(node.case):
            reads = {launch.change: change} if launch.change else {}
            if launch.result:
                handed_on = GraphTensor("gradient", _size_bytes(node.reads))
            writes = {launch.result: handed_on} if launch.result else {}
            case = resolve_case(launch.settings)
            nodes.append(Node(f"{node.name}.{launch.suffix}", case, reads, writes, origin=node.origin))
        change = handed_on
    return nodes


def has_gradient_kernel(node: Node) -> bool:
    """Whether its backward pass is simulated as itself."""
    return node.case.op in _RULES


def kept_for_backward(node: Node) -> list[GraphTensor]:
    """The activations that its gradients need."""
    op, inputs = node.case.op, [tensor for tensor in node.reads.values() if not tensor.resident]
    if op in ("add", "rope", "quantize", "embedding", "moe_dispatch", "moe_combine") or "send" in node.reads:
        return []
    if op == "softmax" and node.origin != "loss":
        return list(node.writes.values())
    if node.name.endswith("dropout"):
        return [GraphTensor("mask", inputs[0].size_bytes // 2)]
    if op == "attention":
        case: Any = node.case
        widths = case.heads * case.head_dim + case.key_heads * (case.head_dim + case.value_width)
        qkv = GraphTensor("qkv", case.a_dtype.stored_bytes(case.batch * case.q_len, widths))
        return [qkv, *node.writes.values()] if case.masked else []  # else it is a later step of a ring
    return inputs


def _size_bytes(tensors: Any) -> int:
    return int(next((each.size_bytes for each in tensors.values() if not each.resident), 0))


def _settings(case: Any, **changes: Any) -> Settings:
    return dict(case.model_dump(exclude={"schedule"}, exclude_unset=True)) | changes


def _rule(*ops: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _twice_its_work(case: Any) -> Iterator[BackwardKernel]:
    yield from [BackwardKernel("grad", _settings(case))] * 2


@_rule("quantize", "sparse_index", "moe_route")
def _nothing(case: Any) -> Iterator[BackwardKernel]:
    yield from ()


@_rule("matmul", "grouped_matmul")
def _product(case: Any) -> Iterator[BackwardKernel]:
    """An 8-bit cube reads along k only, so the gradient is quantised both ways, and the input turned."""
    counts, is_narrow = [count for count in case.counts if count], case.a_dtype.bits < 16
    own = _settings(case, epilogue=[], out_dtype=_BF16)
    if is_narrow:
        for cols in (case.n, case.n, case.k):
            yield BackwardKernel(
                "grad.quantize", {"op": "quantize", "m": case.rows, "n": cols, "out_dtype": case.a_dtype}
            )
    turned = "nk" if is_narrow or case.w_layout == "kn" else "kn"
    yield BackwardKernel("input_grad", own | {"n": case.k, "k": case.n, "w_layout": turned}, "a", "out")
    rows = round_up(ceil_div(case.rows, len(counts)), _ROW_MULTIPLE)
    sizes = {"op": "matmul", "batch": len(counts), "m": case.n, "n": case.k, "k": rows, "group_counts": None}
    layouts = {"a_layout": "mk" if is_narrow else "km", "w_layout": "nk" if is_narrow else "kn"}
    is_weight = case.op == "grouped_matmul" or case.batch == 1
    yield BackwardKernel("weight_grad", own | sizes | layouts | {"out_dtype": FP32 if is_weight else _BF16})
    if "bias" in case.epilogue:
        yield BackwardKernel("bias_grad", {"op": "reduce", "length": case.rows, "inner": case.n})


@_rule("attention")
def _attention(case: Any) -> Iterator[BackwardKernel]:
    yield BackwardKernel("grad", _settings(case, op="attention_backward"), "d_out", "dq")


@_rule("rmsnorm")
def _norm(case: Any) -> Iterator[BackwardKernel]:
    yield BackwardKernel("grad", {"op": "norm_backward", "m": case.m, "n": case.n}, "change", "out")
    yield BackwardKernel("weight_grad", {"op": "reduce", "length": case.m, "inner": case.n, "inputs": 2})


@_rule("softmax")
def _softmax(case: Any) -> Iterator[BackwardKernel]:
    """With a cross entropy after it, the gradient is the result less the label."""
    if case.result_dtype == FP32:
        yield BackwardKernel("grad", {"op": "cast", "m": case.m, "n": case.n, "a_dtype": FP32}, result="out")
    else:
        yield BackwardKernel("grad", {"op": "softmax_backward", "m": case.m, "n": case.n}, "change", "out")


@_rule("gelu", "swiglu")
def _activation(case: Any) -> Iterator[BackwardKernel]:
    sides = 2 if case.op == "swiglu" else 1
    settings = {"op": "pointwise", "shape": (case.m, case.n), "operations": _SLOPE}
    yield BackwardKernel(
        "grad", settings | {"inputs": [{}] * (sides + 1), "outputs": [{}] * sides}, "in0", "out0"
    )


@_rule("pointwise")
def _pointwise(case: Any) -> Iterator[BackwardKernel]:
    operands: Settings = {
        "inputs": [{}] * (len(case.inputs) + len(case.outputs)),
        "outputs": [{}] * len(case.inputs),
    }
    yield BackwardKernel("grad", _settings(case) | operands, "in0", "out0")


@_rule("add", "rope")
def _itself(case: Any) -> Iterator[BackwardKernel]:
    """An add hands its gradient to two branches, whose own are then added."""
    yield BackwardKernel("grad", _settings(case), "a", "out")


@_rule("embedding")
def _embedding(case: Any) -> Iterator[BackwardKernel]:
    yield BackwardKernel("grad", _settings(case, op="scatter", out_dtype=FP32), "a")


@_rule("moe_dispatch", "moe_combine")
def _expert_rows(case: Any) -> Iterator[BackwardKernel]:
    yield BackwardKernel("grad", _settings(case, op=_MIRRORED[case.op], out_dtype=None), "a", "out")


@_rule(
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send", "expert_dispatch", "expert_combine"
)
def _exchange(case: Any) -> Iterator[BackwardKernel]:
    """Only a rank's share of a gathered input was kept, and keys go round a ring with their gradients."""
    if case.op in ("all_gather", "send"):
        yield BackwardKernel("again", _settings(case))
    yield BackwardKernel(
        "grad", _settings(case, op=_MIRRORED.get(case.op, case.op), a_dtype=_BF16), "send", "receive"
    )
