"""Rules for embeddings, gathers and scatters."""

from collections.abc import Iterator
from math import prod

from cubevec.importers.pytorch.calls import Operand, TorchCall, dense
from cubevec.importers.pytorch.rows import sorting
from cubevec.importers.pytorch.steps import KernelStep, flat, format_of, pointwise, result_of, rule

_SHORTEST_ROW = 16  # elements; shorter ones are priced one by one


def _rows(op: str, count: int, width: int, table_rows: int, values: Operand) -> KernelStep:
    """Gather or scatter so many rows. `values` is the side that lies in order."""
    if width < _SHORTEST_ROW:
        each = dense((count * width,), values.dtype)
        return pointwise([each, dense(each.shape, "int64")], [each], purpose="indexed")
    settings = {"op": op, "m": count, "n": width, "vocab": table_rows, "a_dtype": format_of(values)}
    return KernelStep(
        settings, {"a": values} if op == "scatter" else {}, {} if op == "scatter" else {"out": values}
    )


def _gathered(call: TorchCall, table: Operand, count: int, width: int) -> KernelStep:
    return _rows("embedding", count, width, table.size // width, result_of(call, (count, width), table.dtype))


def _row_width(table: Operand, axis: int | None) -> int:
    return prod(table.shape[(axis or 0) % max(1, len(table.shape)) + 1 :])


@rule("embedding")
def _embedding(call: TorchCall) -> Iterator[KernelStep]:
    yield _gathered(call, call[0], call[1].size, call[0].shape[-1])


@rule("index_select")
def _select(call: TorchCall) -> Iterator[KernelStep]:
    table, axis = call[0], (call[1] or 0) % max(1, len(call[0].shape))
    yield _gathered(call, table, call[2].size * prod(table.shape[:axis]), _row_width(table, axis))


@rule("gather")
def _gather(call: TorchCall) -> Iterator[KernelStep]:
    """Indices that are broadcast along the rows name whole rows."""
    indices = call[2]
    yield _gathered(call, call[0], indices.stored_size, indices.size // indices.stored_size)


@rule("index _unsafe_index")
def _index(call: TorchCall) -> Iterator[KernelStep]:
    """A trace may not show the indices, and as many rows as the table has are then taken."""
    table, indices = call[0], call[1] or ()
    width = prod(table.shape[max(1, len(indices)) :])
    given = [each.size for each in indices if each is not None]
    size = call.results[0].size if call.results else max(given) * width if given else table.size
    yield _gathered(call, table, max(1, size // width), width)


@rule("_embedding_bag _embedding_bag_forward_only")
def _bag(call: TorchCall) -> Iterator[KernelStep]:
    table, bags = call[0], max(1, call[2].size - bool(call[7]))
    out = result_of(call, (bags, table.shape[1]), table.dtype)
    settings = {"op": "embedding_bag", "m": bags, "n": table.shape[1], "vocab": table.shape[0]}
    yield KernelStep(
        settings | {"bag": max(1, call[1].size // bags), "a_dtype": format_of(table)}, {}, {"out": out}
    )


def _summed_into(table: Operand, count: int, width: int) -> Iterator[KernelStep]:
    """Without atomics: sort the indices, sum the rows that share one, and write each sum."""
    rows = dense((count, width), table.dtype)
    yield pointwise([], [table])
    yield sorting(dense((count,), "int64"), count)
    yield _rows("embedding", count, width, count, rows)
    yield _rows("scatter", count, width, table.size // width, rows)


@rule("embedding_dense_backward _embedding_bag_dense_backward _embedding_bag_backward")
def _embedding_backward(call: TorchCall) -> Iterator[KernelStep]:
    width = call[0].shape[-1]
    rows = call[{"embedding_dense_backward": 2, "_embedding_bag_dense_backward": 5}.get(call.name, 6)]
    yield from _summed_into(result_of(call, (rows or 1, width), call[0].dtype), call[1].size, width)


@rule("index_put_ index_put _index_put_impl_")
def _put(call: TorchCall) -> Iterator[KernelStep]:
    table, indices, values = call[0], call[1] or (), call[2]
    width = prod(table.shape[max(1, len(indices)) :])
    count = max(values.size // width, *(each.size for each in indices if each is not None), 1)
    if call.name == "index_put":
        yield pointwise([flat(table)], [flat(table)])
    if call[3]:
        yield sorting(dense((count,), "int64"), count)
        yield pointwise([flat(values)], [dense((values.stored_size,), values.dtype)], "add", "indexed")
    else:
        yield _rows("scatter", count, width, table.size // width, values)


@rule(
    "index_add index_add_ index_copy index_copy_ scatter scatter_ scatter_add "
    "scatter_add_ scatter_reduce scatter_reduce_"
)
def _scatter(call: TorchCall) -> Iterator[KernelStep]:
    table, indices = call[0], call[2]
    values = call[3] if isinstance(call[3], Operand) else dense(indices.shape, table.dtype)
    by_rows = call.name.startswith("index")
    width = _row_width(table, call[1]) if by_rows else indices.size // indices.stored_size
    if call.results and not call.name.endswith("_"):
        yield pointwise([flat(table)], [flat(call.results[0])])
    yield _rows(
        "scatter",
        max(1, (values if by_rows else indices).size // width),
        width,
        max(1, table.size // width),
        values,
    )


@rule("nonzero masked_select _unique2 unique_consecutive bincount searchsorted bucketize repeat_interleave")
def _counted(call: TorchCall) -> Iterator[KernelStep]:
    """A pass that counts, and one that writes."""
    yield pointwise([flat(call[0])], [flat(call[0])._replace(storage=None)], "add", "indexed")._replace(
        repeats=2
    )
