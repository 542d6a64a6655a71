"""Running a Program's launches in turn on either engine."""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

from cubevec.engine import state
from cubevec.engine.results import LaunchRun, Recording, Run, Timeline
from cubevec.engine.setup import cold_chip, launch_machine, start_clock
from cubevec.engine.state import Machine
from cubevec.errors import DeadlockError, InputError, ProgramError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.program import format as fmt

EngineName = Literal["auto", "simpy", "compiled"]
_SIMPY_STEPS = 150_000  # about what SimPy does while Numba loads
_MAX_TICKS = 2**62


def run_program(
    program: fmt.Program,
    chip: Chip,
    engine: str = "auto",
    warm: bool = False,
    recording: Recording | None = None,
) -> Run:
    """Simulate the Program. If `warm`, L2 starts as one run of it leaves it."""
    _check_duration(program)
    run_launch = _engine(engine, (program.instructions + program.cells // 2) * (1 + warm))
    lasting = cold_chip(program, chip)
    if warm:
        _run_once(program, lasting, run_launch, None)
    return _run_once(program, lasting, run_launch, recording)


def check_engine(name: str) -> None:
    """Refuse a name that is no engine's."""
    if name not in get_args(EngineName):
        raise InputError(f"engine: '{name}' is not known; {suggestion(name, get_args(EngineName))}")


def _engine(name: str, steps: int) -> Callable[[Machine], None]:
    check_engine(name)
    numba_is_paid_for = "cubevec.engine.compiled_engine" in sys.modules
    if name == "simpy" or (name == "auto" and steps < _SIMPY_STEPS and not numba_is_paid_for):
        from cubevec.engine.simpy_engine import run_launch
    else:
        from cubevec.engine.compiled_engine import run_launch
    return run_launch


def _check_duration(program: fmt.Program) -> None:
    """Ticks are int64, which only a chip with an absurdly slow part can exhaust."""
    for launch in program.launches:
        code = launch.code
        moved = code["rows"] * code["row_bytes"].astype(float) * code["hbm_ps_per_mib"]
        step_ps = code["hold_ps"] + code["l2_ps"] + code["latency_ps"] + moved / 2**20
        if moved.max() > _MAX_TICKS / 2**10 or step_ps.max() * launch.instructions > _MAX_TICKS:
            raise InputError("this would take days of simulated time; check the chip's rates and their units")


def _run_once(
    program: fmt.Program,
    lasting: dict[str, Any],
    run_launch: Callable[[Machine], None],
    recording: Recording | None,
) -> Run:
    start_clock(lasting, program, recording)
    launches: list[LaunchRun] = []
    recorded: list[Machine] = []
    for number, launch in enumerate(program.launches):
        start_ps = launches[-1].end_ps if launches else 0
        machine = launch_machine(lasting, program, number, start_ps)
        run_launch(machine)
        _check_finished(launch, machine)
        launches.append(_counters(launch, machine, start_ps))
        if recording:
            recorded.append(machine)
    return Run(program, tuple(launches), _timeline(recorded) if recording else None)


def _counters(launch: fmt.Launch, machine: Machine, start_ps: int) -> LaunchRun:
    streams, pipes = machine.streams, machine.pipes
    last = streams[streams["clock"].argmax()]
    spent_ps = pipes["spent_ps"].copy()
    spent_ps[:, fmt.TAIL] += last["clock"] - pipes["free"]
    return LaunchRun(
        start_ps=start_ps,
        end_ps=int(last["clock"]),
        instructions=int(streams["executed"].sum()),
        busy_ps=pipes["busy_ps"].copy(),
        spent_ps=spent_ps,
        path_ps=last["path"].copy(),
        group_end_ps=streams["clock"].reshape(launch.resident, launch.groups, -1).max(axis=(0, 2)),
        traffic={counter: int(machine.shared[counter][0]) for counter in state.TRAFFIC_COUNTERS},
    )


def _timeline(machines: list[Machine]) -> Timeline:
    last = machines[-1]
    bins, bin_ps = (int(last.shared[name][0]) for name in ("bins", "bin_ps"))
    kept = np.minimum(last.pipes["events"], last.pipes["event_room"])
    occupancies = [machine.occupancy_bins.reshape(-1, bins) for machine in machines]
    return Timeline(
        bin_ps=bin_ps,
        busy_ps=last.busy_bins.reshape(-1, bins),
        traffic=last.traffic_bins,
        events=tuple(last.events[at : at + n] for at, n in zip(last.pipes["first_event"], kept, strict=True)),
        dropped_events=last.pipes["events"] - kept,
        block_spans=tuple(machine.block_spans for machine in machines),
        slot_ps=tuple(
            (slots["change"].cumsum(axis=1) - slots["change"]) * bin_ps + slots["partial_ps"]
            for slots in occupancies
        ),
    )


def _check_finished(launch: fmt.Launch, machine: Machine) -> None:
    if (overflowed := machine.shared["overflowed"][0]) != fmt.NOTHING:
        raise ProgramError(
            f"launch '{launch.name}' gives {launch.semaphore_names[overflowed]} that it never took"
        )
    stuck: dict[tuple[str, str], list[int]] = defaultdict(list)
    for stream in machine.streams[machine.streams["status"] != state.FINISHED]:
        at_barrier = stream["status"] == state.AT_BARRIER
        wanted = "the barrier" if at_barrier else launch.semaphore_names[launch.code["target"][stream["pc"]]]
        stuck[launch.stream_names[stream["role"]], wanted].append(int(stream["group"]))
    if stuck:
        lines = [
            f"  {name} waits for {wanted}, in group {groups[0]}"
            + (f" and {len(groups) - 1} more" * (len(groups) > 1))
            for (name, wanted), groups in stuck.items()
        ]
        raise DeadlockError("\n".join([f"launch '{launch.name}' deadlocks:", *lines]))
