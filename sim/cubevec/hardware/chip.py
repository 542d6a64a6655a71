"""The chip file: kinds of cores, an L2, HBM and links."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Annotated, Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from pydantic import Field, model_validator

from cubevec.arithmetic import GIB, MIB
from cubevec.errors import InputError, suggestion
from cubevec.hardware.area import Area, PeakPower
from cubevec.hardware.core import GLOBAL_MEMORY, Core, CubeUnit, VectorUnit
from cubevec.hardware.energy import Energy
from cubevec.hardware.library import KernelCosts
from cubevec.hardware.links import Links
from cubevec.hardware.residuals import Residuals
from cubevec.reading.schema import FormatVersion, NonNegative, Positive, Share, Size, Spec, Word

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


class L2(Spec):
    """The shared cache: LRU, write-back and write-allocate."""

    size_mib: NonNegative
    """0 is a chip without a cache, whose transfers all go to HBM."""
    usable_share: Share = 1
    """The share that behaves as one LRU cache."""
    line_bytes: Annotated[Size, Field(ge=16, le=2**16)]
    """What a miss fetches."""
    sector_bytes: Annotated[Size, Field(ge=16, le=2**16)] = 32
    """Rows that do not start on a multiple of this are unaligned."""
    bandwidth_gb_s: Positive
    """For all cores together."""
    same_line_speed: Positive = 1
    """The bandwidth for lines that another core is reading at that moment, over the plain one."""
    neighbour_cores: Size | None = None
    """`same_line_speed` holds among this many consecutive cores; by default among all."""
    resident_drift: NonNegative = 0
    """Blocks that share a core fall out of step. With r of them, r ** -this of the reads that could merge do."""
    merge_window_ns: NonNegative = 0
    """A copy engine's read can be joined for this long after its lines are in L2."""
    least_request_bytes: Size = 1
    """A shorter row costs as much as this."""
    write_cost: Positive = 1
    """The time of a written byte over that of a read one."""
    fill_cost: NonNegative = 0
    """A byte that misses costs this share more."""
    conflict_free_pitch_kib: Positive | None = None
    """Rows a larger power of two apart than this crowd into proportionally fewer banks."""
    max_bank_conflicts: Positive = 2
    """Address hashing keeps that slowdown within this factor."""
    latency_ns: NonNegative
    """Of a hit."""
    latency_spread_ns: NonNegative = 0
    """The farthest core's copy engine waits this much longer, so blocks that start together drift apart."""
    partial_write_fill: bool = True
    """Writing part of a line that is absent first fetches it."""

    @property
    def usable_bytes(self) -> float:
        """The room for data that is read again."""
        return self.size_mib * self.usable_share * MIB


NO_CACHE = {
    "size_mib": 0,
    "line_bytes": 64,
    "bandwidth_gb_s": 1e9,
    "latency_ns": 0,
    "partial_write_fill": False,
}
"""In place of an `l2` section. A line is then a burst of HBM."""


class Hbm(Spec):
    """Main memory."""

    capacity_gib: Positive
    """As on the label."""
    usable_share: Share = 1
    """The share of that which the driver offers to a program."""
    runtime_share: Annotated[NonNegative, Field(lt=1)] = 0.05
    """The share of what is offered that a runtime takes for itself. The default is the reserve of NVIDIA's
    aiconfigurator 0.12.0 on an 80 GB card: 3.9 GiB for its context, libraries and NCCL."""
    bandwidth_gb_s: Positive
    """The nominal rate."""
    efficiency: Share = 1
    """The share of it that long reads reach."""
    latency_ns: NonNegative
    """Of a read that misses L2."""
    loaded_latency_ns: NonNegative = 0
    """Collisions at its channels add this much at full load, and with the cube of the load below that."""
    write_cost: Positive = 1
    """The time of a written byte over that of a read one."""
    burst_overhead_bytes: NonNegative = 0
    """Each contiguous run costs as much as this many more bytes."""
    unaligned_overhead_bytes: NonNegative = 0
    """And this many more if it is unaligned."""
    page_mib: Positive = 2
    """A load of `kn` weights, or of a `km` A, enters a new page each time that its rows have spanned this much."""
    repeat_miss_cost: NonNegative = 0
    """Asking for lines that are on their way to another core costs this share of fetching them."""

    @property
    def usable_bytes(self) -> int:
        """What the driver offers to a program."""
        return int(self.capacity_gib * self.usable_share * GIB)

    @property
    def available_gib(self) -> float:
        """What is left for tensors."""
        return self.capacity_gib * self.usable_share * (1 - self.runtime_share)


class Sync(Spec):
    """What it costs to start a kernel and to coordinate cores."""

    launch_ns: NonNegative
    """Until a kernel's first core starts."""
    overlapped_launch_ns: NonNegative = 0
    """What each of a server's kernels saves, where it can start while the one before it ends."""
    cube_launch_ns: NonNegative = 0
    """More for a kernel that uses the cube: it first fetches descriptors and a long program."""
    core_start_ns: NonNegative = 0
    """Cores start one after another, this far apart."""
    block_start_ns: NonNegative = 0
    """From a free slot until the next dynamically dealt block runs in it."""
    cross_core_flag_ns: NonNegative = 0
    """For a signal to reach another core."""
    barrier_ns: NonNegative = 0
    """From the last core's arrival at a barrier until all go on."""


class Figure(Spec):
    """Where one number of a chip file comes from."""

    origin: Annotated[Literal["documented", "measured", "fitted", "inferred", "assumed"], Word] | None = None
    """`assumed` marks what the file left out."""
    source: str | None = None
    """A key of the file's `sources`, or free text."""
    note: str | None = None
    """A remark on the value."""
    fit: tuple[NonNegative, NonNegative] | None = None
    """The physical bounds within which `calibrate` may move it."""


class Chip(Spec):
    """An accelerator."""

    format_version: FormatVersion = 1
    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    """Other names that find it."""
    style: Annotated[str, Word]
    """How the chip's own library writes kernels. Default: hand-written ones, for its structure of core."""
    library: dict[str, KernelCosts] = Field(default_factory=dict)
    """The costs of that library's kinds of kernels, by the names in its style."""
    clock_mhz: Positive
    """Of the cores."""
    cores: Annotated[dict[str, Core], Field(min_length=1)]
    """Each kind of core, by a name of your choice."""
    l2: L2
    """Left out, the chip has no cache."""
    hbm: Hbm
    sync: Sync
    links: Links | None = None
    """To other chips."""
    energy: Energy | None = None
    area: Area | None = None
    peak_power: PeakPower = Field(default_factory=PeakPower)
    residuals: Residuals | None = None
    """What `calibrate` measured, from which results get their range."""
    sources: dict[str, str] = Field(default_factory=dict)
    """The documents that a value's `source` may name."""
    figures: dict[str, Figure] = Field(default_factory=dict)
    """Origins by dotted key, gathered from values written as `{value: ..., origin: ...}`."""

    @model_validator(mode="after")
    def _paths_join_buffers(self) -> Self:
        buffers = [GLOBAL_MEMORY, *(name for core in self.cores.values() for name in core.buffers)]
        for kind, core in self.cores.items():
            for name, path in core.paths.items():
                for end in {path.source, path.target} - set(buffers):
                    raise ValueError(
                        f"cores.{kind}.paths.{name}: no buffer '{end}'; {suggestion(end, buffers)}"
                    )
        return self

    @property
    def cycle_ps(self) -> float:
        """The length of a core's cycle."""
        return 1e6 / self.clock_mhz

    @property
    def hbm_read_gb_s(self) -> float:
        """What long reads reach."""
        return self.hbm.bandwidth_gb_s * self.hbm.efficiency

    @property
    def cube_kind(self) -> str:
        """The kind of core that has the cube unit."""
        return self._kind_with("cube_unit")

    @property
    def vector_kind(self) -> str:
        """The kind of core that has the vector unit; on a GPU, the same kind."""
        return self._kind_with("vector_unit")

    @property
    def cube_core(self) -> Core:
        """The core that has the cube unit."""
        return self.cores[self.cube_kind]

    @property
    def vector_core(self) -> Core:
        """The core that has the vector unit."""
        return self.cores[self.vector_kind]

    @property
    def cube_unit(self) -> CubeUnit:
        """The cube unit."""
        assert self.cube_core.cube_unit
        return self.cube_core.cube_unit

    @property
    def vector_unit(self) -> VectorUnit:
        """The vector unit."""
        assert self.vector_core.vector_unit
        return self.vector_core.vector_unit

    @property
    def vector_cores_a_cube(self) -> int:
        """How many vector cores work with each cube core."""
        return max(1, self.vector_core.count // self.cube_core.count)

    @property
    def accumulator_kib(self) -> int:
        """The room that a cube core has for sums."""
        return self.cube_core.capacity_bytes("accumulator") // 1024

    @property
    def sums_in_registers(self) -> bool:
        """Whether the cube keeps its sums where the vector unit keeps its values."""
        core = self.cube_core
        return "vector" in core.buffers[core.buffer_for("accumulator")].holds

    @property
    def has_path_to_cube(self) -> bool:
        """Whether a vector core can write into the cube core's staging buffer."""
        core = self.vector_core
        ends = core.buffer_for("vector"), self.cube_core.buffer_for("staging")
        return self.has_scratchpad or bool(core.find_path(*ends))

    @property
    def has_path_to_vector(self) -> bool:
        """Whether a cube core can write its results into a vector core's buffer."""
        core = self.cube_core
        ends = core.buffer_for("accumulator"), self.vector_core.buffer_for("vector")
        return bool(core.find_path(*ends)) or (self.has_scratchpad and ends[0] == ends[1])

    @property
    def has_scratchpad(self) -> bool:
        """Whether both units are in one core, and work in the one buffer that its loads fill."""
        return any(each.is_scratchpad for each in self.vector_core.buffers.values())

    def _kind_with(self, unit: str) -> str:
        for kind, core in self.cores.items():
            if getattr(core, unit):
                return kind
        raise InputError(f"chip {self.name} has no core with a {unit}; add one")


def cached_for_chip(
    function: Callable[Concatenate[Chip, _Arguments], _Value],
) -> Callable[Concatenate[Chip, _Arguments], _Value]:
    """Keeps the latest results of `function(chip, ...)`. A chip has no hash, so its identity counts."""

    @lru_cache(maxsize=256)
    def kept(same: _Same, *arguments: Any, **keywords: Any) -> _Value:
        return function(same.chip, *arguments, **keywords)

    return wraps(function)(lambda chip, /, *arguments, **keywords: kept(_Same(chip), *arguments, **keywords))


class _Same:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip

    def __hash__(self) -> int:
        return id(self.chip)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.chip is self.chip
