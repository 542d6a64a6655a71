"""The instructions that a kernel can write, on the streams of a group's cores."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from cubevec.arithmetic import Sizes, ceil_div, greater, largest, nearest, round_up, varies
from cubevec.errors import InputError, ProgramError
from cubevec.hardware import prices
from cubevec.hardware.core import GLOBAL_MEMORY, DataPath, PipeRole
from cubevec.hardware.prices import Price, Work
from cubevec.program import format as fmt
from cubevec.program.affine import Affine, Index
from cubevec.program.nodes import Hop, Op, PipeRef
from cubevec.program.operands import Meaning, Region, View

if TYPE_CHECKING:
    from cubevec.program.launch import LaunchBuilder

# What a wait for an instruction is blamed on, and what its time counts for on the critical path.
_ON_CUBE = {"cause": fmt.WAIT_COMPUTE, "resource": fmt.BY_CUBE}
ON_VECTOR = {"cause": fmt.WAIT_COMPUTE, "resource": fmt.BY_VECTOR}
ON_CHIP = {"cause": fmt.WAIT_ON_CHIP, "resource": fmt.BY_ON_CHIP}
_BOOKKEEPING = {"cause": fmt.OVERHEAD, "resource": fmt.BY_SYNC}


class GroupCore:
    """One core of a group."""

    def __init__(self, launch: "LaunchBuilder", index: int) -> None:
        self.launch = launch
        self.index = index
        self.kind = launch.kinds[index]
        self.spec = launch.chip.cores[self.kind]

    @property
    def cube_speed(self) -> float:
        """The share of its clock that is left while all the launch's cubes multiply."""
        launch = self.launch
        busy_cores = launch.groups * launch.kinds.count(self.kind)
        return float(prices.loaded_cube_speed(launch.chip, busy_cores, launch.costs.power_share))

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

    def move(self, target: View, source: View, also: Sequence[Hop] = (), turned: bool = False) -> View:
        """Copy from one buffer to the corner of `target`, and return that part of it.

        A tile that is `turned` is transposed as it moves, at no further cost.
        """
        rows, cols = (source.cols, source.rows) if turned else (source.rows, source.cols)
        target = _part_for(target, rows, cols)
        meaning = Meaning("turn" if turned else "copy", target, (source,))
        if source.buffer == target.buffer and not self.core.spec.find_path(source.buffer, target.buffer):
            self.emit(fmt.PAUSE, meaning)  # its maker writes it where it is wanted
            return target
        path = self.core.path(source.buffer, target.buffer)
        row_bytes = ceil_div(cols * source.tile.bits, 8)
        moved_bytes = rows * row_bytes
        if (cube := self.core.spec.cube_unit) and not source.tile.scales:
            fractal_rows = cube.fractal_n if target.tile.use == "right" else cube.fractal_m
            moved_bytes = round_up(rows, fractal_rows) * round_up(row_bytes, cube.fractal_k_bytes)
        price = prices.move_price(self._chip, path, rows * row_bytes, moved_bytes) | ON_CHIP
        self.work(self.core.pipe_named(path.pipe), price, meaning, also)
        return target

    def multiply(
        self,
        total: View,
        left: View,
        right: View,
        also: Sequence[Hop] = (),
        useful_share: float = 1,
        turned: tuple[bool, bool] = (False, False),
    ) -> None:
        """total[m, n] += left[m, k] x right[n, k]^T on the cube. What a mask hides is not `useful_share`.

        An operand that is `turned` has k along its rows.
        """
        cube = self.core.spec.cube_unit
        (m, k), (n, depth) = (
            (each.cols, each.rows) if is_turned else (each.rows, each.cols)
            for each, is_turned in zip((left, right), turned, strict=True)
        )
        if cube is None or largest(k != depth):
            raise ProgramError(f"{self.name}: multiply needs a cube unit, and operands of one depth")
        price = prices.multiply_price(self._chip, cube, (m, n, k), left.tile.dtype, right.tile.dtype)
        meaning = Meaning("multiply", _part_for(total, m, n), (left, right), {"turned": turned})
        self.cube_work(price, meaning, also, 2 * m * n * k, useful_share)

    def cube_work(
        self, price: Price, meaning: Meaning, also: Sequence[Hop], flops: Sizes, useful_share: float
    ) -> None:
        """Work on the cube at a stated price, slowed by the load of the whole launch."""
        if useful_share != 1:
            price = prices.partly_useful(price, nearest(price["useful_ps"] * useful_share))
        price = _ON_CUBE | prices.slowed(price, self.core.cube_speed / self.core.launch.costs.cube_work)
        self.work(self.core.pipe("cube"), price, meaning, also, nearest(flops * useful_share))

    def pause(self, cycles: Sizes) -> None:
        """Spend cycles on the stream's own bookkeeping, which holds no pipe."""
        if varies(cycles) or cycles:
            self.emit(fmt.PAUSE, hold_ps=nearest(cycles * self._chip.cycle_ps), resource=fmt.BY_SYNC)

    def vector(
        self, operation: str, output: View, inputs: Sequence[View], chain: Sequence[str], **attributes: Any
    ) -> None:
        """Run a chain of vector instructions over as many elements as the largest operand has."""
        if self.core.spec.vector_unit is None:
            raise ProgramError(f"{self.name}: this core has no vector unit")
        elements = max(view.rows * view.cols for view in (output, *inputs))
        self.vector_work(Meaning(operation, output, tuple(inputs), attributes), [(chain, elements)])

    def vector_work(self, meaning: Meaning, work: Sequence[Work]) -> None:
        """One instruction for several chains."""
        price = prices.vector_price(self._chip, work)
        if (factor := self.core.launch.costs.vector_work) != 1:
            price = prices.repeated(price, factor)
        if cycles := self.core.launch.costs.element_cycles:
            elements = reduce(
                greater, (each.rows * each.cols for each in (*meaning.outputs, *meaning.inputs))
            )
            price["hold_ps"] = price["hold_ps"] + nearest(elements * cycles * self._chip.cycle_ps)
        self.work(self.core.pipe("vector"), price | ON_VECTOR, meaning)
        if cycles := self.core.launch.costs.serial_cycles:
            self.pause(cycles * sum(each.rows * each.cols for each in meaning.inputs))

    def clear(self, total: View) -> None:
        """Say that a sum starts from zero, which takes no time: its first product overwrites it."""
        self.emit(fmt.PAUSE, Meaning("clear", total))

    def look_up(self, first_entry: int, index: Index) -> Affine:
        """An entry of the launch's `lookups`, as an address that holds until the next look-up."""
        self.emit(fmt.LOOK_UP, target=first_entry, row=Affine.of(index))
        return Affine.register(fmt.LOOKUP_REGISTER)

    def set_up_block(self) -> None:
        """The scalar work that finds a block's addresses."""
        if cycles := self.core.spec.block_setup_cycles:
            price = prices.in_cycles(self._chip, 0, 0, cycles) | _BOOKKEEPING
            self.work(self.core.pipe("scalar"), price, Meaning("set_up_block"))

    def barrier(self) -> None:
        """Wait until every stream of the launch that has barriers reaches one, its work landed."""
        self.emit(fmt.BARRIER, latency_ps=round(self._chip.sync.barrier_ns * 1e3))

    def work(
        self, pipe: PipeRef, price: Price, meaning: Meaning, also: Sequence[Hop] = (), flops: Sizes = 0
    ) -> None:
        """Any instruction that stays clear of global memory, at a stated price."""
        self.core.launch.add(Op(self.index, fmt.WORK, price, meaning, pipe, tuple(also), flops=flops))

    def emit(self, opcode: int, meaning: Meaning | None = None, **fields: Sizes) -> None:
        """An instruction that holds no pipe."""
        self.core.launch.add(Op(self.index, opcode, fields, meaning))

    def repriced_transfer(
        self, path: DataPath, region: Region, meaning: Meaning, changed: Callable[[Price], Price]
    ) -> None:
        """A load or a store that needs no buffer, at a price that is `changed` from the path's."""
        opcode = fmt.STORE if path.target == GLOBAL_MEMORY else fmt.LOAD
        fields, pipe = (
            changed(_transfer_fields(self.core.launch, path, region)),
            self.core.pipe_named(path.pipe),
        )
        self.core.launch.add(Op(self.index, opcode, fields, meaning, pipe, (), region))

    def _transfer(
        self, opcode: int, path: DataPath, region: Region, meaning: Meaning, also: Sequence[Hop]
    ) -> None:
        fields, pipe = _transfer_fields(self.core.launch, path, region), self.core.pipe_named(path.pipe)
        self.core.launch.add(Op(self.index, opcode, fields, meaning, pipe, tuple(also), region))


class Multicast(Stream):
    """A stream whose loads cross L2 once and reach several cores; if `halved`, each gets half."""

    def __init__(self, stream: Stream, receivers: Sequence[GroupCore], halved: bool = False) -> None:
        super().__init__(stream.core, stream.index, stream.name)
        self._receivers, self._parts = receivers, 2 if halved else 1

    def _transfer(
        self, opcode: int, path: DataPath, region: Region, meaning: Meaning, also: Sequence[Hop]
    ) -> None:
        fields = _transfer_fields(self.core.launch, path, region)
        fields |= {key: fields[key] // self._parts for key in ("useful_ps", "padding_ps")}
        fields["hold_ps"] = ceil_div(fields["hold_ps"], self._parts)
        first, *others = (core.pipe_named(path.pipe) for core in self._receivers)
        hops = (*also, *(Hop(pipe, fields["hold_ps"]) for pipe in others))
        self.core.launch.add(Op(self.index, opcode, fields, meaning, first, hops, region))


def _transfer_fields(launch: "LaunchBuilder", path: DataPath, region: Region) -> dict[str, Sizes]:
    row, col, col_bits, rows, row_bytes, pitch_bytes = region.stored()
    alignment_bytes, elements = ceil_div(col.alignment * col_bits, 8), region.rows * region.cols
    thread_bytes = launch.store_bytes if path.target == GLOBAL_MEMORY else launch.load_bytes
    copy = prices.Copy(
        rows,
        row_bytes,
        pitch_bytes,
        alignment_bytes,
        elements,
        region.tensor.bypass,
        thread_bytes,
        launch.resident,
        turned=region.tensor.layout == "kn",
    )
    where = {"row": row, "col": col, "col_bits": col_bits, "rows": rows, "row_bytes": row_bytes}
    price, costs = prices.transfer_price(launch.chip, path, copy), launch.costs
    for key, share in (("hbm_ps_per_mib", costs.hbm_share), ("window_share", costs.in_flight_share)):
        price[key] = price[key] if share == 1 else nearest(price[key] / share)
    return price | where | {"resource": fmt.BY_PORT}


def _part_for(view: View, rows: int, cols: int) -> View:
    if largest((rows > view.rows) | (cols > view.cols)):
        raise ProgramError(
            f"{rows}x{cols} does not fit the {view.rows}x{view.cols} of ring '{view.ring.name}'"
        )
    return view.part(rows, cols)
