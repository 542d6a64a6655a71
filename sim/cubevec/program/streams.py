"""The instructions that a kernel can write, on the streams of a group's cores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cubevec.arithmetic import ceil_div, round_up
from cubevec.errors import InputError, ProgramError
from cubevec.hardware.core import GLOBAL_MEMORY, DataPath, PipeRole
from cubevec.program import costs
from cubevec.program import format as fmt
from cubevec.program.nodes import Hop, Op, PipeRef
from cubevec.program.operands import Meaning, Region, View

if TYPE_CHECKING:
    from cubevec.program.launch import LaunchBuilder


class GroupCore:
    """One core of a group."""

    def __init__(self, launch: "LaunchBuilder", index: int) -> None:
        self.launch = launch
        self.index = index
        self.kind = launch.kinds[index]
        self.spec = launch.chip.cores[self.kind]

    def stream(self, name: str) -> "Stream":
        """A new in-order sequence of instructions on this core."""
        kinds = self.launch.kinds
        number = str(kinds[: self.index].count(self.kind)) if kinds.count(self.kind) > 1 else ""
        stream = Stream(self, len(self.launch.streams), f"{self.kind}{number} {name}")
        self.launch.streams.append(stream)
        return stream

    def pipe(self, role: PipeRole) -> PipeRef:
        """Its first pipe with that role."""
        return self.pipe_named(self.spec.pipe_for(role))

    def pipe_named(self, name: str) -> PipeRef:
        """One of its pipes."""
        kinds, pipes = self.launch.kinds, list(self.spec.pipes)
        first = self.launch.first_pipes[self.kind] + kinds[: self.index].count(self.kind) * len(pipes)
        return PipeRef(first + pipes.index(name), kinds.count(self.kind) * len(pipes))

    def path(self, source: str, target: str, reformats: bool = False) -> DataPath:
        """Its path between two buffers."""
        path = self.spec.find_path(source, target, reformats)
        if path is None:
            raise InputError(
                f"this kernel copies from {source.upper()} to {target.upper()}, and the {self.kind} core of "
                f"{self.launch.chip.name} has no such path; choose another pipeline or add the path"
            )
        return path


class Stream:
    """Each method adds one instruction to the body being written. `also` names further pipes to hold."""

    def __init__(self, core: GroupCore, index: int, name: str) -> None:
        self.core = core
        self.index = index
        self.name = name
        self._chip = core.launch.chip

    def load(self, target: View, source: Region, also: Sequence[Hop] = ()) -> View:
        """Copy a region from global memory to the corner of `target`, and return that part of it."""
        target = _part_for(target, source.rows, source.cols)
        reformats = source.tensor.layout != "nz" and not source.tensor.scales_of
        path = self.core.path(GLOBAL_MEMORY, target.buffer, reformats)
        self._transfer(fmt.LOAD, path, source, Meaning("copy", target, (source,)), also)
        return target

    def store(self, target: Region, source: View, also: Sequence[Hop] = (), add: bool = False) -> None:
        """Copy the corner of `source` to global memory, in the tensor's type; or `add` it to what is there."""
        meaning = Meaning("add" if add else "copy", target, (_part_for(source, target.rows, target.cols),))
        self._transfer(fmt.STORE, self.core.path(source.buffer, GLOBAL_MEMORY), target, meaning, also)

    def move(self, target: View, source: View, also: Sequence[Hop] = ()) -> View:
        """Copy from one buffer to the corner of `target`, and return that part of it."""
        target = _part_for(target, source.rows, source.cols)
        path = self.core.path(source.buffer, target.buffer)
        row_bytes, rows = ceil_div(source.cols * source.tile.bits, 8), source.rows
        moved_bytes = rows * row_bytes
        if (cube := self.core.spec.cube_unit) and not source.tile.scales:
            fractal_rows = cube.fractal_n if target.tile.use == "right" else cube.fractal_m
            moved_bytes = round_up(rows, fractal_rows) * round_up(row_bytes, cube.fractal_k_bytes)
        cost = costs.move_cost(self._chip, path, rows * row_bytes, moved_bytes)
        self.work(self.core.pipe_named(path.pipe), cost, Meaning("copy", target, (source,)), also)
        return target

    def multiply(self, total: View, left: View, right: View, also: Sequence[Hop] = ()) -> None:
        """total[m, n] += left[m, k] x right[n, k]^T on the cube."""
        cube = self.core.spec.cube_unit
        if cube is None or left.cols != right.cols:
            raise ProgramError(f"{self.name}: multiply needs a cube unit, and operands of one depth")
        m, n, k = left.rows, right.rows, left.cols
        cost = costs.multiply_cost(self._chip, cube, (m, n, k), left.tile.dtype, right.tile.dtype)
        meaning = Meaning("multiply", _part_for(total, m, n), (left, right))
        self.cube_work(cost, meaning, also, flops=2 * m * n * k)

    def cube_work(self, cost: costs.Cost, meaning: Meaning, also: Sequence[Hop], flops: int) -> None:
        """Work on the cube at a cost that the kernel states, slowed by the load of the whole launch."""
        launch = self.core.launch
        speed = costs.loaded_cube_speed(self._chip, launch.groups * launch.kinds.count(self.core.kind))
        self.work(self.core.pipe("cube"), costs.slowed(cost, speed), meaning, also, flops)

    def pause(self, cycles: float) -> None:
        """Spend cycles on the stream's own bookkeeping, which holds no pipe."""
        if cycles:
            self.emit(fmt.PAUSE, hold_ps=round(cycles * self._chip.cycle_ps))

    def vector(
        self, operation: str, output: View, inputs: Sequence[View], chain: Sequence[str], **attributes: Any
    ) -> None:
        """Run a chain of vector instructions over as many elements as the largest operand has."""
        vector = self.core.spec.vector_unit
        if vector is None:
            raise ProgramError(f"{self.name}: this core has no vector unit")
        elements = max(view.rows * view.cols for view in (output, *inputs))
        cost = costs.vector_cost(self._chip, vector, chain, elements)
        self.work(self.core.pipe("vector"), cost, Meaning(operation, output, tuple(inputs), attributes))

    def set_up_block(self) -> None:
        """The scalar work that finds a block's addresses."""
        if cycles := self.core.spec.block_setup_cycles:
            cost = costs.in_cycles(self._chip, 0, 0, cycles) | {
                "cause": fmt.OVERHEAD,
                "resource": fmt.BY_SYNC,
            }
            self.work(self.core.pipe("scalar"), cost, Meaning("set_up_block"))

    def barrier(self) -> None:
        """Wait until every stream of the launch that has barriers reaches one, its work landed."""
        self.emit(fmt.BARRIER, latency_ps=round(self._chip.sync.barrier_ns * 1e3))

    def work(
        self, pipe: PipeRef, cost: costs.Cost, meaning: Meaning, also: Sequence[Hop] = (), flops: int = 0
    ) -> None:
        """Any instruction that stays clear of global memory, at a cost that the kernel states."""
        self.core.launch.add(Op(self.index, fmt.WORK, cost, meaning, pipe, tuple(also), flops=flops))

    def emit(self, opcode: int, meaning: Meaning | None = None, **fields: int) -> None:
        """An instruction that holds no pipe."""
        self.core.launch.add(Op(self.index, opcode, fields, meaning))

    def _transfer(
        self, opcode: int, path: DataPath, region: Region, meaning: Meaning, also: Sequence[Hop]
    ) -> None:
        cost = costs.transfer_cost(self._chip, path, region)
        pipe = self.core.pipe_named(path.pipe)
        self.core.launch.add(Op(self.index, opcode, cost, meaning, pipe, tuple(also), region))


class Multicast(Stream):
    """A stream whose loads cross L2 once and reach several cores; if `halved`, each gets half."""

    def __init__(self, stream: Stream, receivers: Sequence[GroupCore], halved: bool = False) -> None:
        super().__init__(stream.core, stream.index, stream.name)
        self._receivers, self._parts = receivers, 1 + halved

    def _transfer(
        self, opcode: int, path: DataPath, region: Region, meaning: Meaning, also: Sequence[Hop]
    ) -> None:
        cost = costs.transfer_cost(self._chip, path, region)
        cost |= {key: cost[key] // self._parts for key in ("useful_ps", "padding_ps")}
        cost["hold_ps"] = ceil_div(cost["hold_ps"], self._parts)
        first, *others = (core.pipe_named(path.pipe) for core in self._receivers)
        hops = (*also, *(Hop(pipe, cost["hold_ps"]) for pipe in others))
        self.core.launch.add(Op(self.index, opcode, cost, meaning, first, hops, region))


def _part_for(view: View, rows: int, cols: int) -> View:
    if rows > view.rows or cols > view.cols:
        raise ProgramError(
            f"{rows}x{cols} does not fit the {view.rows}x{view.cols} of ring '{view.ring.name}'"
        )
    return view.part(rows, cols)
