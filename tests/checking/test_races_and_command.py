"""Races on small hand-written kernels, users' own references, and the command."""

import shlex

import pytest

from command_line import cubevec
from cubevec.checking.check import check_program
from cubevec.errors import DeadlockError
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.case import Case
from cubevec.ops.operations import OPERATIONS
from cubevec.ops.references import REFERENCES, Reference
from cubevec.program.operands import Tile
from toy import start

FP32 = FORMATS["fp32"]
SMALL = {"chip": "atlas-300i-a2", "m": 20, "n": 130, "k": 300, "w_dtype": "fp8_block"}


def races(builder):
    return [str(race) for race in check_program(Case(op="toy"), builder.build()).races]


@pytest.mark.parametrize("barrier", [True, False])
def test_only_a_barrier_orders_two_cores(barrier):
    builder, launch = start(groups=2)
    shared, stream = builder.tensor("shared", 2, 8, FP32), launch.cores[0].stream("main")
    mine, other = launch.scratch("rows", launch.cores[0], [Tile("vector", 1, 8, FP32)] * 2)
    for block in launch.blocks({}, {"own": [0, 1], "other": [1, 0]}):
        stream.store(shared.tile(block.own, 0, 1, 8), mine)
        if barrier:
            stream.barrier()
        stream.load(other, shared.tile(block.other, 0, 1, 8))
    found = races(builder)
    assert bool(found) != barrier
    assert all("tensor 'shared'" in race and "of another block" in race for race in found)


@pytest.mark.parametrize("add", [True, False])
def test_additions_to_one_place_do_not_race_but_stores_do(add):
    builder, launch = start(groups=2)
    total, stream = builder.tensor("total", 1, 8, FP32), launch.cores[0].stream("main")
    (row,) = launch.scratch("row", launch.cores[0], [Tile("vector", 1, 8, FP32)])
    for _ in launch.blocks({}, {"number": [0, 1]}):
        stream.store(total.tile(0, 0, 1, 8), row, add=add)
    assert bool(races(builder)) != add


def test_a_load_has_not_landed_for_its_own_stream():
    builder, launch = start()
    x, stream = builder.tensor("x", 1, 8, FP32), launch.cores[0].stream("main")
    (row,) = launch.scratch("row", launch.cores[0], [Tile("vector", 1, 8, FP32)])
    for _ in launch.blocks({}, {"number": [0]}):
        stream.vector("copy", row, [stream.load(row, x.tile(0, 0, 1, 8))], ["op"])
    assert "no wait orders core main's read of ring 'row' in SRAM" in races(builder)[0]


def test_a_wait_that_nothing_ends_is_a_deadlock():
    builder, launch = start()
    ring = launch.ring("never", launch.cores[0].stream("idle"), launch.cores[0].stream("main"), 1)
    for _ in launch.blocks({}, {"number": [0]}):
        with ring.drain():
            pass
    with pytest.raises(DeadlockError, match="core main waits for a full slot of 'never'"):
        races(builder)


def test_a_users_operation_and_reference(monkeypatch):
    builder, launch = start()
    x, y = (builder.tensor(name, 4, 8, FP32) for name in "xy")
    loader, vector = (launch.cores[0].stream(name) for name in ("loader", "vector"))
    ring = launch.ring("x", loader, vector, 2, [Tile("vector", 2, 8, FP32)])
    for block in launch.blocks({}, {"row": [0, 2]}):
        with ring.fill() as (slot,):
            loader.load(slot, x.tile(block.row, 0, 2, 8))
        with ring.drain() as (slot,):
            vector.vector("power", slot, [slot], ["op"], exponent=2)
            vector.store(y.tile(block.row, 0, 2, 8), slot)
    case, program = Case(op="square"), builder.build()

    class Square(Reference):
        def outputs(self, case, inputs):
            return {"y": inputs["x"] ** 2}

    assert check_program(case, program).not_compared == "op square has no reference"
    monkeypatch.setitem(REFERENCES._entries, "square", Square())
    assert check_program(case, program).not_compared == "no operation is registered as power"
    monkeypatch.setitem(
        OPERATIONS._entries, "power", lambda call: call.inputs[0] ** call.attributes["exponent"]
    )
    assert check_program(case, program).relative_error == 0
    monkeypatch.setitem(OPERATIONS._entries, "power", lambda call: call.inputs[0] ** 3)
    assert not check_program(case, program).passed


def test_the_command_reports_both_errors():
    first, again = cubevec("check", "--json", **SMALL), cubevec("check", "--json", **SMALL)
    document = first.json()
    assert first.out == again.out
    assert document["passed"] and document["races"] == []
    assert 0 < document["relative_error"] < 0.004 < 0.02 < document["quantization_error"] < 0.03
    assert cubevec("check", **SMALL).out.startswith("Passed: matmul 20x130x300")


def test_a_fault_exits_with_1(monkeypatch):
    OPERATIONS.names()
    monkeypatch.setitem(OPERATIONS._entries, "multiply", lambda call: call.inputs[0] @ call.inputs[1].T)
    finished = cubevec("check", tile_k=128, **SMALL)
    assert finished.status == 1 and finished.out.startswith("FAILED")


@pytest.mark.parametrize("shape", [{"m": 4096}, {"op": "grouped_matmul", "group_counts": "[9000,0,3]"}])
def test_a_large_case_is_refused_with_a_size_that_works(shape, monkeypatch):
    monkeypatch.setattr("cubevec.studies.check._MAX_VALUES", 500_000)
    case = {"chip": "ascend-910b1", "n": 8192, "k": 8192, **shape}
    refused = cubevec("check", **case)
    assert refused.status == 2 and "too large" in refused.err
    advice = shlex.split(refused.err.partition("this works: ")[2])
    smaller = dict(word.split("=") for word in advice[1::2])
    assert cubevec("check", "--json", **case | smaller).json()["passed"]
