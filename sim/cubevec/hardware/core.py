"""One kind of core in a chip file: its pipes, buffers, paths and units."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from cubevec.errors import InputError, suggestion
from cubevec.number_formats.catalog import ELEMENT_BITS, Dtype, NumberFormat
from cubevec.reading.limits import MAX_CORES
from cubevec.reading.schema import Count, NonNegative, Positive, Share, Size, Spec, Word

GLOBAL_MEMORY = "gm"
PipeRole = Literal["scalar", "load", "move", "cube", "vector", "store"]
BufferUse = Literal["staging", "left", "right", "accumulator", "vector"]
# The rest is for a result on its way to the vector unit.
_SCRATCHPAD_SHARES = {"staging": 0.3, "accumulator": 0.25, "vector": 0.2, "left": 0.04, "right": 0.04}


class Buffer(Spec):
    """Memory inside a core."""

    size_kib: Annotated[Positive, Field(ge=1)]
    """In one core."""
    holds: tuple[Annotated[BufferUse, Word], ...]
    """What kernels keep in it. Default: what its name suggests, or all that no other buffer holds."""

    @property
    def is_scratchpad(self) -> bool:
        """Whether the vector unit works in the buffer that the cube's loads fill."""
        return {"staging", "vector"} <= set(self.holds)


class DataPath(Spec):
    """A way to move a 2-D region between two buffers, or between one and global memory (`gm`)."""

    source: Annotated[str, Word]
    """The buffer that it reads."""
    target: Annotated[str, Word]
    """The buffer that it writes."""
    pipe: Annotated[str, Word]
    """The pipe that a transfer holds."""
    bytes_per_cycle: Positive
    """Its rate, in one core."""
    issue_cycles: NonNegative = 0
    """The least that a transfer holds the pipe."""
    latency_cycles: NonNegative = 0
    """Added to the memory's own latency; the next transfer overlaps it."""
    burst_bytes: Size = 32
    """A row costs every aligned burst that it touches, whole."""
    unaligned_rate_share: Share = 1
    """The share of the rate left to rows that do not start on an L2 sector."""
    max_pitch_bytes: Size | None = None
    """From this row pitch on, each row is a transfer of its own."""
    least_burst_share: Share = 1
    """A row that is shorter than a burst costs its share of one, but at least this share."""
    in_flight_kib: Positive | None = None
    """Bursts that may be on their way at once; with the latency, this bounds one core's rate."""
    turned_in_flight_share: Share = 1
    """The share of `in_flight_kib` that is left to a load which enters a new page, as those of `kn` weights do."""
    elements_per_cycle: Positive | None = None
    """A second bound, for a path that converts what it moves."""
    asynchronous: bool = False
    """A copy engine takes the transfer over: neither its stream nor its pipe waits for memory."""
    fetches_sectors: bool = False
    """A miss takes a whole line's turn at HBM but brings only its sectors; the rest, asked for later, pay again."""
    fetch_bytes: Size | None = None
    """What one of its misses brings from HBM at least, where that is less than a line of L2."""
    outside_cost: Annotated[Positive, Field(ge=1)] = 1
    """L2's time for a byte past the tensor's edge, over that for a real one."""
    warp_request_cycles: NonNegative = 0
    """Where rows are too unaligned for wide accesses: the time for a warp to move a few bytes a thread."""
    cannot_convert: tuple[Annotated[str, Word], ...] = ()
    """Conversions, such as `int32_to_bf16`, that this path leaves to the vector unit."""
    reformats: bool = False
    """Turns plain rows into fractals. Used instead of its plain twin for tensors not stored as `nz`."""


class WarpInstructions(Spec):
    """How a cube runs the fractals that single warps issue from their registers."""

    fractal_m: Annotated[Size, Field(le=256)] = 16
    """The rows of one such fractal."""
    speed: Share = 1
    """The share of the cube's rate that they reach."""
    latency_cycles: NonNegative = 0
    """Until the next fractal along k can be added to the same sums."""


class CubeUnit(Spec):
    """A matrix unit. It works in whole fractals."""

    macs_per_cycle: dict[str, Positive]
    """For each element type that it multiplies."""
    fractal_m: Annotated[Size, Field(le=256)] = 16
    """With `fractal_n` and `fractal_k_bytes`, the smallest product that it does."""
    fractal_n: Annotated[Size, Field(le=1024)] = 16
    """That product's columns."""
    fractal_k_bytes: Annotated[Size, Field(ge=4, le=4096)] = 32
    """Its depth, in bytes of an operand's row."""
    weight_load_cycles: Positive | None = None
    """With this it is systolic: each array holds a fractal of one operand, which takes so long to load."""
    startup_cycles: NonNegative = 0
    """Each instruction holds the unit this much longer."""
    latency_cycles: NonNegative = 0
    """From an instruction's end until its result can be used."""
    full_load_speed: Share = 1
    """What is left of its speed when every core multiplies, as the clock then sags."""
    asynchronous: bool = True
    """It runs whole tiles by itself. If not, warps issue it fractal by fractal from their registers."""
    queued_instructions: Size | None = None
    """A warp that issues more to an asynchronous cube waits until only so many are left."""
    by_warps: WarpInstructions | None = None
    """For tiles that are too short for its own instructions."""
    operand_bytes_per_cycle: Positive | None = None
    """The rate at which it reads its operands, where that can bound it."""
    rows_per_pass: Size = 64
    """It reads the right operand again for each of this many rows of the left."""
    paired: bool = False
    """Two cores of a cluster each hold, and read, only half of the operand that they share."""
    mixes: tuple[Annotated[str, Word], ...] = ()
    """Element types that it multiplies with each other, at the slower one's rate."""
    sparse_elements: tuple[Annotated[str, Word], ...] = ()
    """Element types whose 2:4 sparse weights it multiplies, at twice the rate."""
    scaled_formats: tuple[Dtype, ...] = ()
    """Block-scaled formats whose scales it applies itself."""

    @field_validator("macs_per_cycle")
    @classmethod
    def _known_elements(cls, rates: dict[str, float]) -> dict[str, float]:
        for element in rates.keys() - ELEMENT_BITS.keys():
            raise ValueError(f"'{element}' is not an element type; {suggestion(element, ELEMENT_BITS)}")
        return rates

    @property
    def half_macs_per_cycle(self) -> float:
        """Its rate at 16 bits; a cube without such a type counts its fastest."""
        rates = self.macs_per_cycle
        return max(rates.get("fp16", 0), rates.get("bf16", 0)) or max(rates.values(), default=0)

    def reads(self, operand: NumberFormat) -> bool:
        """Whether it takes this format as stored. A scale for a whole row can wait for the result."""
        scaled_along_k = operand.scale is not None and operand.block_cols > 0
        block_cols = operand.block_cols // (2 if operand.sparse else 1)  # its scales count the kept values
        blocks = {(known.element, known.scale, known.block_cols) for known in self.scaled_formats}
        return operand.element in self.macs_per_cycle and (
            not scaled_along_k or (operand.element, operand.scale, block_cols) in blocks
        )

    def multiplies(self, left: NumberFormat, right: NumberFormat) -> bool:
        """Whether it takes this pair of formats as stored."""
        elements = {left.element, right.element}
        return self.reads(left) and self.reads(right) and (len(elements) == 1 or elements <= set(self.mixes))

    def rate_macs_per_cycle(self, left: NumberFormat, right: NumberFormat) -> float:
        """Its rate on a pair that it multiplies."""
        dense = min(self.macs_per_cycle[left.element], self.macs_per_cycle[right.element])
        return 2 * dense if left.sparse or right.sparse else dense


class VectorUnit(Spec):
    """A vector unit."""

    elements_per_cycle: dict[str, Positive]
    """For each instruction. Conversions are named `int8_to_fp16`, arithmetic `mul_fp32`."""
    lanes: Positive | None = None
    """FP32 operations a cycle. It stands for the usual instructions that `elements_per_cycle` leaves out."""
    startup_cycles: NonNegative = 0
    """Paid by each instruction of a chain."""
    store_turns: Positive = 6
    """How many turns a `store_single` takes, since its threads meet in the banks of shared memory."""
    soft_widen: tuple[Annotated[str, Word], ...] = ()
    """The instructions that move a narrow type's bits into FP16, where no conversion does."""


class Warps(Spec):
    """How an NVIDIA core runs compiled code. With it, a user's Triton kernel is timed from its machine code."""

    compute_capability: Annotated[Size, Field(ge=70, le=200)]
    """What to compile for: 90 is sm_90."""
    schedulers: Size = 4
    """Each issues one instruction a cycle, from the warps that it holds."""
    lanes: dict[Literal["integer", "float", "half", "double", "special"], Positive]
    """How many threads' instructions of each kind the core takes in a cycle."""
    special_latency_cycles: NonNegative
    """Of a transcendental or a slow conversion."""
    shared_latency_cycles: NonNegative
    """Of a read of shared memory or L1, and of a shuffle."""
    barrier_cycles: NonNegative
    """From the last warp's arrival at a barrier until all go on."""
    barrier_warp_cycles: NonNegative = 0
    """More for each of the block's warps."""
    lines_per_cycle: Positive = 1
    """How many lines L1 looks up in a cycle."""
    miss_request_cycles: NonNegative = 0
    """The least that L1 takes over a warp's load which misses it, however few its bytes."""
    fence_cycles: NonNegative = 0
    """Making what the warps wrote to shared memory visible to the cube."""
    crowding: Positive = 1
    """The time that instructions hold their units, over that with no conflicts for ports and banks."""
    port_crowding: Positive = 1
    """The same for threads' own reads and writes of shared memory."""
    lockstep_share: Annotated[NonNegative, Field(le=1)] = 0
    """A block's warps run the same code together, and so fail to fill this share of each other's gaps."""
    reserved_shared_bytes: Count = 1024
    """What the driver takes of the shared memory for each block."""
    block_interval_ns: NonNegative
    """The least time between the starts of two blocks on one core."""
    block_start_ns: NonNegative
    """From the end of a block until the next one runs in its place."""
    store_bytes_per_cycle: Positive
    """The rate at which one core's threads write to L2."""
    speed_without_cube: Positive = 1
    """The clock of a kernel that has no products, over the chip's."""
    partial_store_cost: Positive = 1
    """Writing part of a sector first fetches it, which takes HBM this much longer than a long read."""
    miss_sooner_ns: NonNegative = 0
    """A thread's own load that misses L2 takes this much less than `hbm.latency_ns`, which is a whole tile's."""
    atomic_cost: Positive = 1
    """L2's time for an atomic, over that for a store."""


class Core(Spec):
    """A kind of core, and how many the chip has."""

    count: Annotated[Size, Field(le=MAX_CORES)]
    pipes: dict[str, Annotated[PipeRole, Word]]
    """The vendor's name of each pipe, and its role."""
    buffers: dict[str, Buffer]
    """By name."""
    paths: dict[str, DataPath]
    """By name. If the core names no `pipes`, it gets those that its buffers imply."""
    cube_unit: CubeUnit | None = None
    vector_unit: VectorUnit | None = None
    warps: Warps | None = None
    max_blocks: Size = 1
    """How many blocks it can hold at once."""
    max_warps: Size = 64
    """How many warps it can hold at once."""
    max_cluster: Size = 1
    """How many of these cores can receive one load together."""
    start_ns: NonNegative = 0
    """From its start until its first instruction: fetching code and the kernel's parameters."""
    block_setup_cycles: NonNegative = 0
    """Scalar work before a block's first load."""
    signal_cycles: NonNegative = 0
    """From a signal until another pipe of this core sees it."""

    @model_validator(mode="after")
    def _pipes_exist(self) -> Self:
        for name, path in self.paths.items():
            if path.pipe not in self.pipes:
                raise ValueError(
                    f"path {name} uses no pipe of this core; {suggestion(path.pipe, self.pipes)}"
                )
        for role, unit in (("cube", self.cube_unit), ("vector", self.vector_unit)):
            if unit and role not in self.pipes.values():
                raise ValueError(f"a core with a {role}_unit needs a pipe whose role is {role}")
        return self

    @property
    def has_l0(self) -> bool:
        """Whether the cube reads its operands from buffers of its own."""
        return any("left" in buffer.holds for buffer in self.buffers.values())

    def pipe_for(self, role: PipeRole) -> str:
        """The name of the first pipe with that role."""
        for name, pipe_role in self.pipes.items():
            if pipe_role == role:
                return name
        raise InputError(f"this kernel needs a pipe whose role is '{role}'; add one to the chip's core")

    def buffer_for(self, use: BufferUse) -> str:
        """The name of the first buffer that holds that."""
        for name, buffer in self.buffers.items():
            if use in buffer.holds:
                return name
        raise InputError(
            f"this kernel needs a buffer that holds '{use}', and the chip's core has none; "
            "choose another style, or add the buffer"
        )

    def capacity_bytes(self, use: BufferUse) -> int:
        """The size of the buffer that holds that."""
        return int(self.buffers[self.buffer_for(use)].size_kib * 1024)

    def room_bytes(self, use: BufferUse) -> int:
        """What a default schedule gives to that. The uses of a scratchpad must share it."""
        is_shared = self.buffers[self.buffer_for(use)].is_scratchpad
        return int(self.capacity_bytes(use) * (_SCRATCHPAD_SHARES[use] if is_shared else 1))

    def path_between(self, source: str, target: str) -> DataPath:
        """The path between two buffers, which a kernel cannot do without."""
        if path := self.find_path(source, target):
            return path
        raise InputError(
            f"this kernel copies from {source.upper()} to {target.upper()}, and the chip's core has no such "
            "path; choose another style, or add the path"
        )

    def find_path(self, source: str, target: str, reformats: bool = False) -> DataPath | None:
        """The path between two buffers; of two, the one that `reformats` or does not."""
        paths = [path for path in self.paths.values() if (path.source, path.target) == (source, target)]
        return min(paths, key=lambda path: path.reformats != reformats, default=None)
