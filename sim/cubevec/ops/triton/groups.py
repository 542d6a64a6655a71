"""A block's warps as streams of a launch. Where the cube is asynchronous, each group of four has its own pair."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from cubevec.hardware import prices
from cubevec.hardware.core import Warps
from cubevec.ops.triton.events import Products
from cubevec.ops.triton.issuing import Stretch
from cubevec.program import format as fmt
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import Hop, PipeRef
from cubevec.program.operands import Meaning
from cubevec.program.rings import Semaphore
from cubevec.program.streams import Stream

_SLOTS = 64  # more signals than a block ever leaves unanswered


class Signals:
    """Signals from one stream to each of some others."""

    def __init__(
        self, name: str, source: Stream, targets: Sequence[Stream], slots: int, credits: int = 0
    ) -> None:
        semaphores, self._source = source.core.launch.semaphores, source
        self._numbers = {target: len(semaphores) + at for at, target in enumerate(targets)}
        semaphores += [Semaphore(name, target.index, slots, credits) for target in targets]

    def landed(self) -> None:
        """Signal once all that the source has issued is complete."""
        for number in self._numbers.values():
            self._source.emit(fmt.SIGNAL, target=number, cause=fmt.AS_SUPPLIED)

    def go(self) -> None:
        """Signal at once."""
        for number in self._numbers.values():
            self._source.emit(fmt.SIGNAL, target=number, cause=fmt.WAIT_BUFFER, at_once=1)

    def wait(self, meaning: Meaning | None = None) -> None:
        """Every target takes one signal. With a meaning, the first stream's wait counts for its lines."""
        for target, number in self._numbers.items():
            target.emit(fmt.WAIT, meaning, target=number, profiled=int(bool(meaning) and target.index == 0))


class WarpGroups:
    """Instructions are gathered until something else happens, and then written as one."""

    def __init__(
        self, launch: LaunchBuilder, spec: Warps, count: int, queues: bool, row: Callable[[int], int]
    ) -> None:
        self._core, self._spec, self._row = launch.cores[0], spec, row
        self.streams = [self._core.stream(f"warps {at}" if count > 1 else "warps") for at in range(count)]
        cubes = [self._core.stream(f"products {at}") for at in range(count if queues else 0)]
        self._cubes = [
            (cube, Signals("products to run", own, [cube], _SLOTS), Signals("products", cube, [own], _SLOTS))
            for own, cube in zip(self.streams, cubes, strict=False)
        ]
        self._arrivals = [
            Signals("the barrier", own, [other for other in self.streams if other is not own], _SLOTS)
            for own in self.streams
        ]
        self._gathered = Stretch()
        self.speed = 1.0
        """The share of its clock that the core keeps."""
        self.queued = 0
        """Batches of products that have not been waited for."""
        self.in_step = True
        """Nothing has happened since the last barrier that could part the groups."""

    def meaning(self, name: str, cycles_by_line: Mapping[int, float]) -> Meaning:
        """That of an instruction whose time counts for these lines of the IR."""
        shares: dict[int, float] = defaultdict(float)
        for line, cycles in cycles_by_line.items():
            shares[self._row(line)] += cycles / sum(cycles_by_line.values())
        return Meaning(name, attributes={"lines": shares})

    def run(self, stretch: Stretch, share: float) -> None:
        """Add a share of these instructions."""
        self._gathered.add(stretch, share)

    def flush(self) -> None:
        """The warps hold each unit for its busy time, and spend the rest of theirs on latencies."""
        stretch, self._gathered = self._gathered, Stretch()
        if not stretch.cycles_by_line:
            return
        chip, meaning = self._core.launch.chip, self.meaning("instructions", stretch.cycles_by_line)
        holds = sorted(self._holds(stretch).items(), key=lambda hold: -hold[1][0])
        (pipe, (held, resource)), *others = holds
        also = [
            Hop(other, round(cycles * chip.cycle_ps / self.speed)) for other, (cycles, _) in others if cycles
        ]
        price = prices.in_cycles(chip, *[held / self.speed] * 3)
        price |= {"cause": fmt.WAIT_COMPUTE, "resource": resource}
        rest = stretch.cycles - held
        for stream in self.streams:
            first = int(stream is self.streams[0])
            stream.work(pipe, price | {"profiled": first}, meaning, also)
            if rest >= 1:
                blamed = (
                    fmt.BY_SYNC
                    if 2 * stretch.waiting_cycles > rest
                    else resource
                    if held > rest
                    else fmt.BY_VECTOR
                )
                rest_ps = round(rest * chip.cycle_ps / self.speed)
                stream.emit(fmt.PAUSE, meaning, hold_ps=rest_ps, resource=blamed, profiled=first)

    def _holds(self, stretch: Stretch) -> dict[PipeRef, tuple[float, int]]:
        core, busy, spec = self._core, stretch.busy_cycles, self._spec
        vector_pipes = [core.pipe_named(name) for name, role in core.spec.pipes.items() if role == "vector"]
        floats = busy["float"] + busy["half"] + busy["multiplier"] / 2
        issuing = max(floats, *(busy[unit] for unit in ("issue", "integer", "multiplier", "double")))
        holds = {vector_pipes[-1]: (busy["special"], fmt.BY_VECTOR)}
        holds[vector_pipes[0]] = (
            max(issuing * spec.crowding, holds.get(vector_pipes[0], (0,))[0]),
            fmt.BY_VECTOR,
        )
        holds[core.pipe("move")] = busy["port"], fmt.BY_ON_CHIP
        holds[core.pipe("store")] = stretch.spilled_bytes / spec.store_bytes_per_cycle, fmt.BY_ON_CHIP
        return holds | {core.pipe("cube"): (busy["cube"], fmt.BY_CUBE)}

    def multiply(self, batch: Products | None) -> None:
        """Give the cube a batch. None only keeps the count of batches right."""
        self.flush()
        self.queued, self.in_step = self.queued + 1, False
        chip = self._core.launch.chip
        for cube, go, done in self._cubes:
            go.go()
            go.wait()
            if batch:
                latency = (chip.cube_unit.startup_cycles + chip.cube_unit.latency_cycles) * batch.has_result
                price = prices.in_cycles(
                    chip, batch.cycles, batch.cycles, max(batch.cycles, batch.port_cycles), latency
                )
                price = prices.slowed(price, min(1, self.speed))
                price |= {"cause": fmt.WAIT_COMPUTE, "resource": fmt.BY_CUBE}
                cube.work(self._core.pipe("cube"), price, Meaning("multiply"))
            done.landed()

    def await_products(self, left: int, line: int) -> None:
        """Until only so many batches are left."""
        while self.queued > left:
            self.flush()
            self.queued, self.in_step = self.queued - 1, False
            for _, _, done in self._cubes:
                done.wait(self.meaning("products", {line: 1}))

    def keep_queued(self, count: int, line: int) -> None:
        """Every step of a loop must find as many batches as it leaves."""
        self.await_products(count, line)
        while self.queued < count:
            self.multiply(None)

    def meet(self, line: int) -> None:
        """A barrier. Its own latency is among the instructions."""
        if len(self.streams) > 1 and not self.in_step:
            self.flush()
            for arrival in self._arrivals:
                arrival.go()
            for arrival in self._arrivals:
                arrival.wait(self.meaning("barrier", {line: 1}))
        self.in_step = True
