"""What follows from a Graph's tensors and streams: L2's contents, the peak memory, and overlap."""

import pytest

import cubevec
from cubevec.graph.calls import every_call, graph_calls
from cubevec.graph.graph import Block, Graph, GraphTensor, Join, Node, SlowestOf
from cubevec.graph.workload import Workload
from cubevec.hardware.chip_file import load_chip
from cubevec.hardware.schedule import Schedule
from cubevec.ops.settings import resolve_case
from cubevec.runner.runner import Runner

CHIP = "h100-sxm"
ADD = {"op": "add", "m": 64, "n": 1024}
MATMUL = {"m": 1024, "n": 1024, "k": 1024, "cores": 64}
ALL_REDUCE = {"op": "all_reduce", "ranks": 8, "bytes": 2**20, "algorithm": "ring", "protocol": "flagged"}


def node(name, out=None, settings=ADD, stream=0, **reads):
    return Node(name, resolve_case(settings), reads, {"out": out} if out else {}, stream)


def tensors(*sizes_bytes, **options):
    return [GraphTensor(f"t{at}", size_bytes, **options) for at, size_bytes in enumerate(sizes_bytes)]


def found_in_l2(blocks, l2_bytes):
    return [call.case.in_l2 for calls in graph_calls(Graph(blocks), l2_bytes) for call in every_call(calls)]


def result_of(*blocks, resident_bytes=0):
    graph = Graph(blocks, resident_bytes)
    workload = Workload(
        graphs=(graph,), chip=load_chip(CHIP), title="toy", schedule=Schedule(), settings={"chip": CHIP}
    )
    with Runner(1, store=False, engine="compiled") as runner:
        return workload.result(runner.runs(workload))


def time_us(settings, **more):
    return cubevec.run(settings, chip=CHIP, engine="compiled", **more).time_us


@pytest.mark.parametrize(
    ("l2_bytes", "second", "third"),
    [(100, ("a",), ("a", "residual")), (99, ("a",), ("a",)), (9, None, None)],
)
def test_l2_keeps_what_was_touched_last(l2_bytes, second, third):
    x, y, z = tensors(10, 10, 10)
    [w] = tensors(70, resident=True)
    block = Block((node("first", y, a=x), node("second", z, a=y, residual=w), node("third", a=z, residual=x)))
    assert found_in_l2((block,), l2_bytes) == [None, second, third]


def test_a_tensor_that_bypasses_l2_is_not_left_there():
    [x] = tensors(10)
    block = Block((node("first", x, ADD | {"l2_bypass": "out"}), node("second", a=x)))
    assert found_in_l2((block,), 100) == [None, None]


def test_each_repeat_of_a_block_has_its_own_weights_but_the_same_activations():
    [hidden], [w] = tensors(10), tensors(10, resident=True)
    layer = Block((node("layer", hidden, a=hidden, residual=w),))
    assert found_in_l2((layer,) * 3, 1000) == [None, ("a",), ("a",)]


def test_a_thousand_layers_take_two_simulations():
    [hidden] = tensors(10)
    result = result_of(*[Block((node("add", hidden, a=hidden),))] * 1000)
    assert (result.simulated_ops, [(op.name, op.count) for op in result.ops]) == (
        2,
        [("add", 1), ("add.2", 999)],
    )
    assert result.time_us == pytest.approx(time_us(ADD) + 999 * time_us(ADD, in_l2="a"))


def test_the_peak_is_the_most_that_is_live_at_once_with_its_workspace():
    skip, wide, narrow, last = tensors(1, 20, 300, 4000)
    [w] = tensors(50_000, resident=True)
    split = MATMUL | {"split_k": 2}
    early = (node("a", skip), node("b", wide, a=skip))
    late = Block((node("d", last, a=narrow, residual=skip),))
    plain = result_of(Block((*early, node("c", narrow, a=wide, residual=w))), late, resident_bytes=50_000)
    assert plain.peak_bytes == 50_000 + 4301
    workspace_bytes = cubevec.run(split, chip=CHIP).workspace_bytes
    assert (
        result_of(Block((*early, node("c", narrow, split, a=wide))), late).peak_bytes == workspace_bytes + 321
    )


def test_only_the_slowest_rank_counts():
    ranks = Block((node("few"), node("few"))), Block((node("many", settings=MATMUL),))
    result = result_of(Block((SlowestOf(ranks),)))
    assert ([op.name for op in result.ops], result.time_us) == (["many"], time_us(MATMUL))


def test_streams_overlap_until_a_join_or_until_one_needs_the_others_result(tmp_path):
    [x] = tensors(10**9)
    product, beside = node("product", x, MATMUL), node("sum", settings=ALL_REDUCE, stream=1)
    alone_us = time_us(MATMUL), time_us(ALL_REDUCE)
    overlapped = result_of(Block((product, beside)))
    assert [op.name for op in overlapped.ops] == ["product | sum"]
    assert max(alone_us) <= overlapped.time_us < 0.9 * sum(alone_us)
    waiting = node("sum", settings=ALL_REDUCE, stream=1, send=x)
    for parts in ((product, Join(), beside), (product, waiting)):
        assert result_of(Block(parts)).time_us == pytest.approx(sum(alone_us))
    assert "product | sum" in str(overlapped)
