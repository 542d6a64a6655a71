"""Every rule, and the ops that need none."""

from cubevec.importers.pytorch import elementwise, images, indexing, products, rows
from cubevec.importers.pytorch.calls import TorchCall
from cubevec.importers.pytorch.steps import NEED_RESULTS, RULES, KernelStep, by_bytes

__all__ = ["elementwise", "images", "indexing", "products", "rows"]

_VIEWS_AND_QUESTIONS = """
    empty empty_like empty_strided empty_permuted new_empty new_empty_strided _local_scalar_dense item
    is_nonzero is_same_size equal record_stream _assert_async _assert_tensor_metadata result_type lift_fresh
    detach detach_ alias view _unsafe_view _reshape_alias reshape as_strided as_strided_ t t_ transpose
    transpose_ permute expand expand_as select slice narrow split split_with_sizes chunk unbind squeeze
    squeeze_ unsqueeze unsqueeze_ flatten unflatten unfold view_as view_as_real view_as_complex contiguous
    to type_as resize_ set_ resolve_conj resolve_neg dropout _has_compatible_shallow_copy_type
"""
_WITHOUT_KERNELS = set(_VIEWS_AND_QUESTIONS.split())


def has_rule_for_traces(name: str) -> bool:
    """Whether the op's arguments alone say what it launches."""
    return name in RULES and name not in NEED_RESULTS


def launches_nothing(name: str) -> bool:
    """Whether it only makes a view, takes memory or asks a question."""
    return name in _WITHOUT_KERNELS


def steps_of(call: TorchCall) -> tuple[list[KernelStep], bool]:
    """Its kernels, and whether a rule knows them. If none does, they stand for its bytes."""
    sized = call.results or call.operands()[:1]
    if launches_nothing(call.name) or (
        call.name not in ("cat", "arange") and sized and not any(each.size for each in sized)
    ):
        return [], True
    if call.name in RULES:
        try:
            return list(RULES[call.name](call)), True
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            pass  # an overload with other arguments, or a trace that leaves some out
    return by_bytes(call), False
