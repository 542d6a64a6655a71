"""The sizes of a profiled Ascend attention kernel."""

from cubevec.importers.tables.ascend_operands import KernelCase, ProfiledKernel, float_type
from cubevec.importers.tables.table import RowError, Settings

_MOST_HEADS = 256  # CANN's own limit


def read_attention(kernel: ProfiledKernel) -> KernelCase:
    """No column gives the layout, so each is tried, and just one case must fit the shapes."""
    query, key, value = map(kernel.inputs.tensor, range(3))
    fitting = set()
    for layout in ("BNSD", "BSND", "BSH", "SBH"):
        if len(query.shape) == len(key.shape) == len(value.shape) == len(layout):
            axes = (dict(zip(layout, tensor.shape, strict=True)) for tensor in (query, key, value))
            fitting.add(_attention_sizes(_row_statistics(kernel), *axes))
    sizes = [sizes for sizes in fitting if sizes]
    if len(sizes) != 1:
        raise RowError("a profile lacks an attention's layout and lengths, and these shapes do not show them")
    names = ("batch", "heads", "kv_heads", "q_len", "kv_len", "head_dim", "v_head_dim")
    settings: Settings = {"op": "attention", **dict(zip(names, sizes[0], strict=True))}
    settings["a_dtype"] = float_type(query, key, value)
    note = "a profile lacks an attention's real lengths, so every key in its tensor counts"
    if {"bool", "uint8", "int8"}.isdisjoint(kernel.inputs.dtypes()):
        return KernelCase(settings, (note,))
    return KernelCase(settings | {"causal": "true"}, (note, "an attention with a mask is taken as causal"))


def _row_statistics(kernel: ProfiledKernel) -> tuple[int, ...]:
    """The batch, heads and queries, where the kernel saves its softmax's maxima for training."""
    is_training = kernel.op_type.lower().startswith("flashattentionscore")
    shape = kernel.outputs.tensor(0).shape
    return shape[:3] if is_training and len(shape) == 4 else ()


def _attention_sizes(
    statistics: tuple[int, ...], query: dict[str, int], key: dict[str, int], value: dict[str, int]
) -> tuple[int, ...]:
    """Empty where the axes cannot be these. H is all the heads' columns side by side."""
    if "H" in query:
        if not statistics or query["H"] < statistics[1]:
            return ()
        width = query["H"] // statistics[1]
        query, key, value = (axes | {"N": axes["H"] // width, "D": width} for axes in (query, key, value))
    rows = query["B"], query["N"], query["S"]
    heads_fit = 0 < key["N"] <= query["N"] <= _MOST_HEADS and query["N"] % key["N"] == 0
    if heads_fit and statistics in ((), rows) and key["B"] == query["B"] and key["S"] >= query["S"]:
        return query["B"], query["N"], key["N"], query["S"], key["S"], query["D"], value["D"]
    return ()
