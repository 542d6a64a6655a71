"""A collective inside another kernel's launch, so that the two run at once and share L2 and HBM."""

from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.collectives.channel import Channel, Exchange
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.launch import Dealing, LaunchBuilder
from cubevec.program.operands import Tensor
from cubevec.program.streams import GroupCore


class BandBuilder(ProgramBuilder):
    """Writes several bands of one matmul into another builder's Program, with one weight for all."""

    def __init__(self, builder: ProgramBuilder) -> None:
        vars(self).update(vars(builder))
        self.passenger: Exchange | None = None
        """Runs beside the next matmul."""

    def tensor(self, name: str, rows: int, cols: int, dtype: NumberFormat, **options: Any) -> Tensor:
        """A new tensor; but weights and workspace are those of the band before."""
        for known in self.tensors:
            same = (known.name, known.rows, known.cols, known.dtype) == (name, rows, cols, dtype)
            if same and known.batch == options.get("batch", 1) and (known.temporary or name == "w"):
                return known
        return super().tensor(name, rows, cols, dtype, **options)

    def launch(
        self, name: str, kinds: Sequence[str], groups: int | None = None, resident: int = 1
    ) -> LaunchBuilder:
        """A launch that, if it is the matmul, takes the passenger along."""
        launch = super().launch(name, kinds, groups, resident)
        if self.passenger and name == "matmul":
            self._launches[-1] = launch = _SharedLaunch(launch, self.passenger)
            self.passenger = None
        return launch


class _SharedLaunch(LaunchBuilder):
    """Its first blocks are the channels: on the vector cores beside the cubes, or on cores left free."""

    def __init__(self, launch: LaunchBuilder, exchange: Exchange) -> None:
        super().__init__("matmul+links", launch.chip, launch.kinds, launch.first_pipes, launch.resident)
        self._room, self.groups, self._exchange = self.groups, launch.groups, exchange

    def blocks(
        self,
        extents: Mapping[str, ArrayLike],
        fields: Mapping[str, ArrayLike],
        dealing: Dealing = "static",
        workers: ArrayLike | None = None,
    ) -> Iterator[SimpleNamespace]:
        """Yields the kernel's own blocks, and writes the channels' itself."""
        channels = self._channels()
        carriers = ceil_div(self._exchange.channels, len(channels))
        count = np.broadcast(*extents.values(), *fields.values()).size

        def behind(values: ArrayLike, first: ArrayLike = 0) -> Integers:
            return np.concatenate([np.broadcast_to(first, carriers), np.broadcast_to(values, count)])

        first_channel = np.arange(carriers) * len(channels)
        sizes = {name: behind(values) for name, values in extents.items()}
        sizes["channels"] = behind(0, np.minimum(len(channels), self._exchange.channels - first_channel))
        places = {name: behind(values) for name, values in fields.items()} | {
            "channel": behind(0, first_channel)
        }
        dealt = self._workers(count, carriers, workers)
        for block in super().blocks(sizes, places, dealing, None if dealing == "dynamic" else dealt):
            for number, channel in enumerate(channels[: block.channels]):
                channel.write(block.channel + number)
            if not block.channels:
                yield block

    def _channels(self) -> list[Channel]:
        """One on each vector core of a group. Their buffers are not counted against the matmul's."""
        kind = self.chip.vector_kind
        for _ in range(
            (kind not in self.kinds) * max(1, self.chip.vector_core.count // self.chip.cube_core.count)
        ):
            self.kinds += (kind,)
            self.cores.append(GroupCore(self, len(self.cores)))
        counted = self.buffer_bytes.copy()
        channels = [Channel(self._exchange, core) for core in self.cores if core.kind == kind]
        self.buffer_bytes = counted
        return channels

    def _workers(self, count: int, carriers: int, stated: ArrayLike | None) -> Integers:
        """Adds the groups that the channels need, and gives every block's worker."""
        own_groups = min(self.groups, count) if stated is None else self.groups
        own = np.arange(count) % (own_groups * self.resident) if stated is None else np.asarray(stated)
        first_carrier = own_groups if self.chip.vector_kind == self.chip.cube_kind else 0
        self.groups = min(self._room, max(own_groups, first_carrier + carriers))
        slot, group = np.divmod(own, own_groups)
        return np.concatenate(
            [(first_carrier + np.arange(carriers)) % self.groups, slot * self.groups + group]
        )
