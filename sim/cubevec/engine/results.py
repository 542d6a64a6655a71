"""What an engine gives back: counters for each stage and, if asked for, a timeline."""

from dataclasses import dataclass

from cubevec.program.format import Integers, Program, Records


@dataclass(frozen=True)
class RecordingPlan:
    """What to keep of a run that is known to last `time_ps`."""

    time_ps: int
    bins: int = 1000
    event_room: int | Integers = 0
    """How many of its first events in the window each pipe keeps: one figure, or one for each."""
    window_ps: tuple[int, int] | None = None


@dataclass(frozen=True)
class LaunchRun:
    """When one launch ran."""

    start_ps: int
    end_ps: int
    group_end_ps: Integers
    code_ps: Integers
    """By address: the time that all streams together spent at each profiled instruction."""


@dataclass(frozen=True)
class StageRun:
    """The counters of one stage. Launches that run side by side share its pipes, L2 and HBM."""

    start_ps: int
    end_ps: int
    instructions: int
    busy_ps: Integers
    """By pipe: how long instructions held it, waits for memory included."""
    spent_ps: Integers
    """[pipe, cause]; each row adds up to the stage's time."""
    path_ps: Integers
    """The critical path by resource; it adds up to the stage's time."""
    traffic: dict[str, int]


@dataclass(frozen=True)
class Timeline:
    """A run over time."""

    bin_ps: int
    busy_ps: Integers
    """[pipe, bin]."""
    traffic: Records
    """By bin."""
    events: tuple[Records, ...]
    """By pipe."""
    dropped_events: Integers
    """By pipe: those in the window that found no room."""
    block_spans: tuple[Records, ...]
    """By launch, then block."""
    slot_ps: tuple[Integers, ...]
    """By launch, then [ring, bin]: slots in use x time, over all workers."""


@dataclass(frozen=True)
class Run:
    """One Program, run once."""

    program: Program
    launches: tuple[LaunchRun, ...]
    stages: tuple[StageRun, ...]
    timeline: Timeline | None = None

    @property
    def time_ps(self) -> int:
        """From the first launch until the last write reaches L2."""
        return self.stages[-1].end_ps

    def total(self, counter: str) -> int:
        """A traffic counter over all launches."""
        return sum(stage.traffic[counter] for stage in self.stages)
