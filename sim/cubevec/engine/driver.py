"""Running a Program's stages in turn on either engine."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from cubevec.engine import auto_engine, compiled_engine, state
from cubevec.engine.results import LaunchRun, RecordingPlan, Run, StageRun, Timeline
from cubevec.engine.setup import start_clock, starting_chip
from cubevec.engine.stage import stage_machine
from cubevec.engine.state import Machine
from cubevec.errors import DeadlockError, InputError, ProgramError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.program import format as fmt

EngineName = Literal["auto", "simpy", "compiled"]
_MAX_TICKS = 2**62


def run_program(
    program: fmt.Program,
    chip: Chip,
    engine: str = "auto",
    warm: bool = False,
    recording: RecordingPlan | None = None,
) -> Run:
    """Simulate the Program. If `warm`, L2 starts as one run of it leaves it."""
    _check_duration(program)
    run_launch = _engine(engine, (program.instructions + program.cells // 2) * (1 + warm))
    lasting = starting_chip(program, chip)
    if warm:
        _run_once(program, lasting, run_launch, None)
    return _run_once(program, lasting, run_launch, recording)


def check_engine(name: str) -> None:
    """Refuse a name that is no engine's."""
    if name not in get_args(EngineName):
        raise InputError(f"engine: '{name}' is not known; {suggestion(name, get_args(EngineName))}")


def _engine(name: str, steps: int) -> Callable[[Machine], None]:
    check_engine(name)
    if name == "simpy":
        from cubevec.engine.simpy_engine import run_launch

        return run_launch
    if name == "compiled":
        return compiled_engine.run_launch
    return partial(auto_engine.run_launch, steps=steps)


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
    recording: RecordingPlan | None,
) -> Run:
    start_clock(lasting, program, recording)
    launches: list[LaunchRun] = []
    stages: list[StageRun] = []
    recorded: list[Machine] = []
    for stage in program.stages:
        start_ps = stages[-1].end_ps if stages else 0
        machine = stage_machine(lasting, program, stage, start_ps)
        run_launch(machine)
        _check_finished(program, machine)
        launches += [_launch_run(program, machine, row) for row in machine.launches]
        stages.append(_counters(machine, start_ps))
        if recording:
            recorded.append(machine)
    return Run(program, tuple(launches), tuple(stages), _timeline(program, recorded) if recording else None)


def _launch_run(program: fmt.Program, machine: Machine, row: state.Row) -> LaunchRun:
    launch = program.launches[row["number"]]
    clocks = machine.streams["clock"][row["first_stream"] : row["end_stream"]]
    group_end_ps = clocks.reshape(launch.resident, launch.groups, -1).max(axis=(0, 2))
    code_ps = machine.code_ps[row["first_instruction"] :][: len(launch.code)]
    return LaunchRun(int(row["start"]), int(group_end_ps.max()), group_end_ps, code_ps)


def _counters(machine: Machine, start_ps: int) -> StageRun:
    streams, pipes = machine.streams, machine.pipes
    last = streams[streams["clock"].argmax()]
    spent_ps = pipes["spent_ps"].copy()
    spent_ps[:, fmt.TAIL] += last["clock"] - pipes["free"]
    return StageRun(
        start_ps=start_ps,
        end_ps=int(last["clock"]),
        instructions=int(streams["executed"].sum()),
        busy_ps=pipes["busy_ps"].copy(),
        spent_ps=spent_ps,
        path_ps=last["path"].copy(),
        traffic={counter: int(machine.shared[counter][0]) for counter in state.TRAFFIC_COUNTERS},
    )


def _timeline(program: fmt.Program, machines: list[Machine]) -> Timeline:
    last = machines[-1]
    bins, bin_ps = (int(last.shared[name][0]) for name in ("bins", "bin_ps"))
    kept = np.minimum(last.pipes["events"], last.pipes["event_room"])
    occupancy = np.concatenate([machine.occupancy_bins for machine in machines]).reshape(-1, bins)
    slot_ps = (occupancy["change"].cumsum(axis=1) - occupancy["change"]) * bin_ps + occupancy["partial_ps"]
    block_spans = np.concatenate([machine.block_spans for machine in machines])
    blocks, rings = np.cumsum(
        [(len(each.block_bodies), len(each.rings)) for each in program.launches], axis=0
    ).T
    return Timeline(
        bin_ps=bin_ps,
        busy_ps=last.busy_bins.reshape(-1, bins),
        traffic=last.traffic_bins,
        events=tuple(last.events[at : at + n] for at, n in zip(last.pipes["first_event"], kept, strict=True)),
        dropped_events=last.pipes["events"] - kept,
        block_spans=tuple(np.split(block_spans, blocks[:-1])),
        slot_ps=tuple(np.split(slot_ps, rings[:-1])),
    )


def _check_finished(program: fmt.Program, machine: Machine) -> None:
    streams, overflowed = machine.streams, machine.shared["overflowed"][0]
    stuck: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for stream in streams[(streams["status"] == state.BLOCKED) | (streams["status"] == state.AT_BARRIER)]:
        row = machine.launches[stream["launch"]]
        launch, wanted = program.launches[row["number"]], "the barrier"
        if stream["status"] == state.BLOCKED:
            wanted = launch.semaphore_names[machine.code["target"][stream["pc"]]]
        if stream["number"] == overflowed:
            raise ProgramError(f"launch '{launch.name}' gives {wanted} that it never took")
        name = launch.stream_names[(stream["number"] - row["first_stream"]) % row["roles"]]
        stuck[launch.name, name, wanted].append(int(stream["group"]))
    if stuck:
        lines = [f"launch '{next(iter(stuck))[0]}' deadlocks:"]
        for (_, name, wanted), (first, *others) in stuck.items():
            more = f" and {len(others)} more" if others else ""
            lines.append(f"  {name} waits for {wanted}, in group {first}{more}")
        raise DeadlockError("\n".join(lines))
