"""The engine that defines the semantics: a SimPy process for each stream.

A stream keeps its own clock and runs ahead freely. It yields only to block, or before an instruction on
shared state: those run in (tick, stream number) order, after all else at that tick.
"""

from collections.abc import Generator
from dataclasses import make_dataclass
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import simpy

from cubevec.engine import sync
from cubevec.engine.accounting import work
from cubevec.engine.control import steer
from cubevec.engine.memory import transfer
from cubevec.engine.state import AT_BARRIER, CHANGING, FINISHED, RUNNING, Machine, Row
from cubevec.program.format import BARRIER, NOTHING, SIGNAL, STORE, WAIT, WORK, Records

_AFTER_ALL_ELSE = 2  # SimPy's own priorities are 0 and 1


class _Turn(simpy.Event):
    """A stream's turn at shared state."""

    def __init__(self, env: simpy.Environment, tick: int, stream_number: int) -> None:
        self.env, self.callbacks, self._value, self._ok = env, [], None, True
        env.schedule(self, _AFTER_ALL_ELSE + stream_number, tick - env.now)  # type: ignore[arg-type]


def run_launch(machine: Machine) -> None:
    """Run until every stream has finished or is blocked for good."""
    plain = Machine(*map(_as_objects, machine))
    env = simpy.Environment()
    wake_ups: dict[int, simpy.Event] = {}
    for stream in plain.streams:
        if stream.status == RUNNING:
            env.process(_run_stream(env, plain, stream.number, wake_ups))
    env.run()
    for name in CHANGING:
        _write_back(getattr(machine, name), getattr(plain, name))


def _run_stream(
    env: simpy.Environment, machine: Machine, number: int, wake_ups: dict[int, simpy.Event]
) -> Generator[simpy.Event, None, None]:
    stream, code = machine.streams[number], machine.code
    while stream.status != FINISHED:
        address, clock = stream.pc, stream.clock
        op = code[address]
        opcode = op.opcode
        if op.ordered:
            yield _Turn(env, stream.clock, number)
        if opcode == WAIT:
            sync.wait(machine, stream, op)
        elif opcode == SIGNAL:
            if (woken := sync.signal(machine, stream, op)) != NOTHING:
                wake_ups.pop(woken).succeed()
        elif opcode == WORK:
            work(machine, stream, op)
        elif opcode <= STORE:
            transfer(machine, stream, op)
        elif opcode > BARRIER:
            steer(machine, stream, op)
        elif sync.arrive(machine, stream, op):
            _release_barrier(machine, stream.launch, wake_ups)
        machine.code_ps[address] += op.profiled * (stream.clock - clock)
        if stream.status not in (RUNNING, FINISHED):
            wake_ups[number] = env.event()
            yield wake_ups[number]
    _end_stream(env, machine, stream, wake_ups)


def _end_stream(
    env: simpy.Environment, machine: Machine, stream: Row, wake_ups: dict[int, simpy.Event]
) -> None:
    if (started := sync.end_stream(machine, stream)) != NOTHING:
        for number in range(machine.launches[started].first_stream, machine.launches[started].end_stream):
            env.process(_run_stream(env, machine, number, wake_ups))


def _release_barrier(machine: Machine, launch: int, wake_ups: dict[int, simpy.Event]) -> None:
    for number, stream in enumerate(machine.streams):
        if stream.status == AT_BARRIER and stream.launch == launch:
            sync.leave(machine, stream)
            if number in wake_ups:
                wake_ups.pop(number).succeed()


@cache
def _plain_class(dtype: np.dtype[np.void]) -> type:
    return make_dataclass("Record", dtype.names or (), slots=True, eq=False, repr=False)


def _as_objects(array: Records) -> list[Any]:
    if array.dtype.names is None:
        return list(array.tolist())
    return list(map(_plain_class(array.dtype), *(array[name].tolist() for name in array.dtype.names)))


def _write_back(array: Records, objects: list[Any]) -> None:
    if array.dtype.names is None:
        array[:] = objects
    elif objects:
        for name in array.dtype.names:
            array[name] = list(map(attrgetter(name), objects))
