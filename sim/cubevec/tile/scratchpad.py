"""One core with a scratchpad: DMA engines fill it, and an array and a vector unit work in it side by side.

The data flows as between split cores, but tiles change hands where they lie.
"""

from collections.abc import Sequence
from math import isqrt

from cubevec.arithmetic import power_of_two_within
from cubevec.hardware.core import GLOBAL_MEMORY
from cubevec.program import format as fmt
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import Hop
from cubevec.program.operands import Meaning, Region, View
from cubevec.program.streams import GroupCore, Stream
from cubevec.tile.backend import Traced
from cubevec.tile.keys import L0Tile, SplitCoreKeys
from cubevec.tile.split_cores.backend import SplitCores
from cubevec.tile.split_cores.multiplier import Matrix, Multiplier
from cubevec.tile.statements import Dot

_PARTS_IN_FLIGHT = 2


class Scratchpad(SplitCores):
    """A group is one core."""

    def open_launch(self, traced: Traced, keys: SplitCoreKeys) -> LaunchBuilder:
        """On the cores that have both units."""
        return traced.builder.launch(traced.name, [traced.builder.chip.cube_kind], keys.cores)

    def vector_cores(self) -> list[GroupCore]:
        """The core itself."""
        return self.launch.cores

    def multiplier(self, name: str, dot: Dot, sharers: int) -> Multiplier:
        """A core that names buffers for the cube's operands moves them there first."""
        core = self.launch.cores[0]
        if core.spec.has_l0:
            return super().multiplier(name, dot, sharers)
        return Array(core, name, dot, sharers)


class Array(Multiplier):
    """It reads both operands straight from the scratchpad."""

    def __init__(self, core: GroupCore, name: str, dot: Dot, sharers: int) -> None:
        sums = core.spec.room_bytes("accumulator") * 8 // (dot.dtype.bits * sharers * _PARTS_IN_FLIGHT)
        rows, cols = (min(axis.room, power_of_two_within(isqrt(sums))) for axis in dot.axes)
        self._launch, self._l0 = core.launch, L0Tile(rows, cols, dot.depth.room, 1)
        self.mover = self.cube = core.stream(f"{name}cube")
        self.storer = _Drain(core.stream(f"{name}storer"))
        self._declare_parts(name, dot)

    def add(self, total: View, left: Matrix, right: Matrix, useful_share: float) -> None:
        """total += left x right, as one instruction. An array takes an operand either way round."""
        turned = left.turned, right.turned
        self.cube.multiply(total, left.view, right.view, (), useful_share, turned)


class _Drain(Stream):
    """Sums that no DMA engine can reach leave through the scratchpad."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.core, stream.index, stream.name)
        stream.core.launch.streams[stream.index] = self

    def store(self, target: Region, source: View, also: Sequence[Hop] = (), add: bool = False) -> None:
        spec = self.core.spec
        path = spec.find_path(source.buffer, GLOBAL_MEMORY) or self.core.path(
            spec.buffer_for("vector"), GLOBAL_MEMORY
        )
        meaning = Meaning("add" if add else "copy", target, (source.part(target.rows, target.cols),))
        self._transfer(fmt.STORE, path, target, meaning, also)
