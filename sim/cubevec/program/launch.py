"""Writing one launch: its cores, rings, blocks and loops."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cubevec.arithmetic import Sizes, either, varies
from cubevec.errors import BufferOverflowError, ProgramError
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import BufferUse
from cubevec.hardware.library import KernelCosts
from cubevec.program import format as fmt
from cubevec.program.affine import Affine, Index
from cubevec.program.blocks import Blocks
from cubevec.program.nodes import CountedLoop, Node
from cubevec.program.operands import RingLayout, Tile, View
from cubevec.program.rings import Ring, Semaphore, whole_tiles
from cubevec.program.streams import GroupCore, Stream

Dealing = Literal["static", "dynamic"]


class LaunchBuilder:
    """Declare streams and rings, then write the body once inside `for block in launch.blocks(...)`."""

    def __init__(
        self, name: str, chip: Chip, kinds: Sequence[str], first_pipes: Mapping[str, int], resident: int
    ) -> None:
        self.name = name
        self.chip = chip
        self.kinds = tuple(kinds)
        self.first_pipes = first_pipes
        self.resident = resident
        self.groups = min(chip.cores[kind].count // count for kind, count in Counter(kinds).items())
        self.room_for_groups = self.groups
        self.cores = [GroupCore(self, index) for index in range(len(kinds))]
        self.first_group, self.follows = 0, fmt.NOTHING
        self.costs = KernelCosts()
        self.phases = [self]
        """The launches of the kernel that it is a phase of."""
        self.planes = 1
        """How many of its products make up one of the op's."""
        self.load_bytes: int | None = None
        self.store_bytes: int | None = None
        """What each thread moves at a time, where its tensors' rows are too unaligned for anything wider."""
        self.block_start_ns = chip.sync.block_start_ns
        self.lookups: list[fmt.Integers] = []
        self.worker = Affine.register(fmt.WORKER_REGISTER)
        """The number of the worker that runs the block."""
        self.streams: list[Stream] = []
        self.semaphores: list[Semaphore] = []
        self.rings: list[RingLayout] = []
        self.buffer_bytes: Counter[tuple[int, str]] = Counter()
        self.bodies: list[list[Node]] = []
        """One for each variant of the blocks, or one for all of them."""
        self.dealt: Blocks
        self.block_workers: fmt.Integers | None = None
        self._where: Sizes = True
        self._counters = 0
        self._open: list[list[Node]] = []

    def ring(
        self,
        name: str,
        producers: Stream | Sequence[Stream],
        consumers: Stream | Sequence[Stream],
        slots: int,
        tiles: Sequence[Tile] = (),
        refills_while_draining: bool = False,
    ) -> Ring:
        """Slots of tiles in the first consumer's core. Without tiles it only orders its streams."""
        producers = [producers] if isinstance(producers, Stream) else producers
        consumers = [consumers] if isinstance(consumers, Stream) else consumers
        if set(producers) & set(consumers):
            raise ProgramError(f"ring '{name}': a stream needs no ring to itself; use `scratch`")
        layout = self._allocate(name, consumers[0].core, slots + refills_while_draining, slots, tiles)
        return Ring(layout, producers, consumers)

    def sized_ring(
        self,
        name: str,
        producer: Stream,
        consumers: Sequence[Stream],
        slots: int,
        tiles: Sequence[Tile],
        bytes_a_core: int,
    ) -> Ring:
        """A ring that takes `bytes_a_core` in each consumer's core, as none holds all of its tiles whole."""
        before = self.buffer_bytes.copy()
        layout = self._allocate(name, consumers[0].core, slots, slots, tiles)
        cores = {consumer.core for consumer in consumers}
        self.rings[-1], self.buffer_bytes = replace(layout, held_bytes=bytes_a_core * len(cores)), before
        for core in cores:
            self.buffer_bytes[core.index, layout.buffers[0]] += bytes_a_core * self.resident
        return Ring(self.rings[-1], [producer], consumers)

    def scratch(self, name: str, core: GroupCore, tiles: Sequence[Tile]) -> tuple[View, ...]:
        """Tiles that one stream keeps to itself."""
        return whole_tiles(self._allocate(name, core, 1, 1, tiles))

    def blocks(
        self,
        extents: Mapping[str, ArrayLike],
        fields: Mapping[str, ArrayLike],
        dealing: Dealing = "static",
        workers: ArrayLike | None = None,
    ) -> Iterator[SimpleNamespace]:
        """Take the blocks in schedule order, and yield once for each distinct set of `extents`.

        What is yielded has each extent as an int, and each field as an Affine that holds the running
        block's value. Static blocks go round-robin, or to the `workers` given.
        """
        blocks = Blocks(extents, fields, workers)
        self.deal(blocks, dealing)
        for variant in range(blocks.variant_count):
            with self.body():
                yield blocks.one(variant)

    def deal(self, blocks: Blocks, dealing: Dealing) -> None:
        """Take the blocks. One `body` for all of their variants may follow, with sizes as arrays."""
        if self.bodies:
            raise ProgramError(f"launch '{self.name}' takes one list of blocks")
        self.check_buffers()
        self.dealt, self.block_workers = blocks, blocks.workers
        if blocks.workers is None:
            self.groups = min(self.groups, blocks.count)
            if dealing == "static":
                self.block_workers = np.arange(blocks.count) % (self.groups * self.resident)
        elif blocks.workers.min() < 0 or blocks.workers.max() >= self.groups * self.resident:
            raise ProgramError(f"launch '{self.name}' has workers 0 to {self.groups * self.resident - 1}")
        else:
            self.groups = min(self.groups, int(blocks.workers.max()) + 1)

    @contextmanager
    def body(self) -> Iterator[None]:
        """What is written inside is what a block does."""
        self.bodies.append([])
        self._open = [self.bodies[-1]]
        yield
        self._open = []

    def where(self, condition: Sizes) -> Iterator[None]:
        """Yields once if the condition holds in any variant, and only those get what is then written."""
        outer = self._where
        if varies(condition):
            self._where = outer & (condition != 0)
            condition = self._where.any()
        if condition:
            yield
        self._where = outer

    def settled(self, sizes: Sizes) -> Sizes:
        """Without its values in the variants that are left out here; a plain number if the rest agree."""
        if not varies(sizes):
            return sizes
        counted = sizes[self._where] if varies(self._where) else sizes
        return int(counted[0]) if (counted == counted[0]).all() else np.where(self._where, sizes, counted[0])

    @contextmanager
    def loop(self, count: Index, first: Index = 0) -> Iterator[Affine]:
        """Repeat what is written inside. The index starts at `first` and wraps round at `count`."""
        count = Affine.of(count)
        if len(self._open) > fmt.MAX_LOOP_DEPTH or any(at < fmt.FIRST_FIELD for at, _ in count.terms):
            raise ProgramError(f"loops nest {fmt.MAX_LOOP_DEPTH} deep, and count by the block's fields alone")
        once = not count.terms and count.constant == 1
        if once is True:
            yield Affine.of(0)
            return
        loop = CountedLoop(fmt.FIRST_LOOP + len(self._open) - 1, count, Affine.of(first))
        self.add(loop)
        self._open.append(loop.nodes)
        yield Affine.register(loop.register, either(once, 0, 1))
        self._open.pop()

    @contextmanager
    def counted_loop(self, count: Affine, first: Affine, mean_count: float) -> Iterator[None]:
        """A loop with any count, whose index runs on from `first`."""
        loop = CountedLoop(fmt.FIRST_LOOP + len(self._open) - 1, count, first, mean_count=mean_count)
        if len(self._open) > fmt.MAX_LOOP_DEPTH:
            raise ProgramError(f"loops and branches nest up to {fmt.MAX_LOOP_DEPTH} deep")
        self.add(loop)
        self._open.append(loop.nodes)
        yield
        self._open.pop()

    def steps(self, total: int, step: int, first: Index = 0) -> Iterator[tuple[Affine, int]]:
        """Cover `total` in steps. Yields (offset, size) inside a loop over whole steps, then for the tail."""
        whole, tail = divmod(total, step)
        for _ in self.where(whole > 0):
            with self.loop(self.settled(whole), first) as index:
                yield index * step, step
        for _ in self.where(tail > 0):
            yield Affine.of(self.settled(whole * step)), self.settled(tail)

    def add(self, node: Node) -> None:
        """Append to the body being written."""
        if not self._open:
            raise ProgramError(
                f"launch '{self.name}': write instructions inside `for block in launch.blocks()`"
            )
        node.where = self._where
        self._open[-1].append(node)

    def hold_blocks(self, resident: int) -> None:
        """Let each group hold so many blocks at once, each with the rings declared so far."""
        for buffer, size_bytes in self.buffer_bytes.items():
            self.buffer_bytes[buffer] = size_bytes // self.resident * resident
        self.resident = resident

    def free_bytes(self, core: GroupCore, use: BufferUse) -> float:
        """The room that each resident block has left in a buffer."""
        taken = self.buffer_bytes[core.index, core.spec.buffer_for(use)]
        return (core.spec.capacity_bytes(use) - taken) / self.resident

    def new_counter(self) -> int:
        """A register that keeps its value from block to block."""
        if self._counters == fmt.MAX_COUNTERS or self.bodies:
            raise ProgramError(f"up to {fmt.MAX_COUNTERS} rings can number their slots, before any body")
        self._counters += 1
        return fmt.FIRST_COUNTER + self._counters - 1

    def _allocate(
        self, name: str, core: GroupCore, slots: int, stored: int, tiles: Sequence[Tile]
    ) -> RingLayout:
        if self.bodies:
            raise ProgramError(f"declare '{name}' before the blocks")
        buffers = tuple(core.spec.buffer_for(tile.use) for tile in tiles)
        for tile, buffer in zip(tiles, buffers, strict=True):
            self.buffer_bytes[core.index, buffer] += tile.size_bytes * stored * self.resident
        self.rings.append(RingLayout(name, core.index, slots, tuple(tiles), buffers, stored))
        return self.rings[-1]

    def check_buffers(self) -> None:
        """Refuse rings that do not fit."""
        for (core, buffer), needed_bytes in self.buffer_bytes.items():
            size_bytes = int(self.cores[core].spec.buffers[buffer].size_kib * 1024)
            if needed_bytes > size_bytes:
                raise BufferOverflowError(self.name, buffer, needed_bytes, size_bytes)
