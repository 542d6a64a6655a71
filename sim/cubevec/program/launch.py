"""Writing one launch: its cores, rings, blocks and loops."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cubevec.errors import BufferOverflowError, LimitError, ProgramError
from cubevec.hardware.chip import Chip
from cubevec.program import format as fmt
from cubevec.program.affine import Affine, Index
from cubevec.program.nodes import Loop, Node
from cubevec.program.operands import RingLayout, Tile, View
from cubevec.program.rings import Ring, Semaphore, whole_tiles
from cubevec.program.streams import GroupCore, Stream
from cubevec.reading.limits import MAX_BLOCKS

Dealing = Literal["static", "dynamic"]


def check_block_count(blocks: int) -> None:
    """Call this before making arrays with an entry for each block."""
    if blocks > MAX_BLOCKS:
        raise LimitError(
            f"this needs {blocks:,} blocks, above the limit of {MAX_BLOCKS:,}; use larger tiles or a smaller case"
        )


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
        self.lookups: list[int] = []
        self.worker = Affine.register(fmt.WORKER_REGISTER)
        """The number of the worker that runs the block."""
        self.streams: list[Stream] = []
        self.semaphores: list[Semaphore] = []
        self.rings: list[RingLayout] = []
        self.buffer_bytes: Counter[tuple[int, str]] = Counter()
        self.bodies: list[list[Node]] = []
        self.body_extents: list[dict[str, int]] = []
        self.field_names: tuple[str, ...] = ()
        self.block_bodies: fmt.Integers = np.zeros(0, np.int64)
        self.block_fields: fmt.Integers = np.zeros((0, 0), np.int64)
        self.block_workers: fmt.Integers | None = None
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
        ring = self.ring(name, producer, consumers, slots, tiles)
        self.buffer_bytes = before
        for core in {consumer.core for consumer in consumers}:
            self.buffer_bytes[core.index, ring.layout.buffers[0]] += bytes_a_core * self.resident
        return ring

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
        if self.bodies or len(fields) > fmt.MAX_FIELDS:
            raise ProgramError(
                f"launch '{self.name}' takes one list of blocks, of up to {fmt.MAX_FIELDS} fields"
            )
        columns = np.broadcast_arrays(np.zeros(1), *map(np.asarray, (*extents.values(), *fields.values())))[
            1:
        ]
        count = len(columns[0]) if columns else 1
        check_block_count(count)
        self._check_buffers()
        self.field_names = tuple(fields)
        self.block_fields = np.array(columns[len(extents) :], np.int64).reshape(len(fields), count).T.copy()
        self._deal(count, dealing, workers)
        examples, self.block_bodies = _distinct_rows(columns[: len(extents)], count)
        alignments = np.gcd.reduce(self.block_fields, axis=0).tolist()
        offsets = {
            name: Affine.register(fmt.FIRST_FIELD + at, alignments[at]) for at, name in enumerate(fields)
        }
        for example in examples:
            self.body_extents.append({name: int(columns[at][example]) for at, name in enumerate(extents)})
            self.bodies.append([])
            self._open = [self.bodies[-1]]
            yield SimpleNamespace(**self.body_extents[-1], **offsets)
        self._open = []

    @contextmanager
    def loop(self, count: Index, first: Index = 0) -> Iterator[Affine]:
        """Repeat what is written inside. The index starts at `first` and wraps round at `count`."""
        count = Affine.of(count)
        if len(self._open) > fmt.MAX_LOOP_DEPTH or any(at < fmt.FIRST_FIELD for at, _ in count.terms):
            raise ProgramError(f"loops nest {fmt.MAX_LOOP_DEPTH} deep, and count by the block's fields alone")
        if count == Affine.of(1):
            yield Affine.of(0)
            return
        loop = Loop(fmt.FIRST_LOOP + len(self._open) - 1, count, Affine.of(first))
        self.add(loop)
        self._open.append(loop.nodes)
        yield Affine.register(loop.register)
        self._open.pop()

    def steps(self, total: int, step: int, first: Index = 0) -> Iterator[tuple[Affine, int]]:
        """Cover `total` in steps. Yields (offset, size) inside a loop over whole steps, then for the tail."""
        whole, tail = divmod(total, step)
        if whole:
            with self.loop(whole, first) as index:
                yield index * step, step
        if tail:
            yield Affine.of(whole * step), tail

    def add(self, node: Node) -> None:
        """Append to the body being written."""
        if not self._open:
            raise ProgramError(
                f"launch '{self.name}': write instructions inside `for block in launch.blocks()`"
            )
        self._open[-1].append(node)

    def new_counter(self) -> int:
        """A register that keeps its value from block to block."""
        if self._counters == fmt.MAX_COUNTERS or self.bodies:
            raise ProgramError(f"up to {fmt.MAX_COUNTERS} rings can number their slots, before any body")
        self._counters += 1
        return fmt.FIRST_COUNTER + self._counters - 1

    def _deal(self, count: int, dealing: Dealing, workers: ArrayLike | None) -> None:
        if workers is None:
            self.groups = min(self.groups, count)
            if dealing == "static":
                self.block_workers = np.arange(count) % (self.groups * self.resident)
            return
        self.block_workers = np.asarray(workers, np.int64)
        if self.block_workers.min() < 0 or self.block_workers.max() >= self.groups * self.resident:
            raise ProgramError(f"launch '{self.name}' has workers 0 to {self.groups * self.resident - 1}")
        self.groups = min(self.groups, int(self.block_workers.max()) + 1)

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

    def _check_buffers(self) -> None:
        for (core, buffer), needed_bytes in self.buffer_bytes.items():
            size_bytes = int(self.cores[core].spec.buffers[buffer].size_kib * 1024)
            if needed_bytes > size_bytes:
                raise BufferOverflowError(self.name, buffer, needed_bytes, size_bytes)


def _distinct_rows(columns: Sequence[fmt.Integers], count: int) -> tuple[fmt.Integers, fmt.Integers]:
    """One row for each distinct set of values, and the set of every row."""
    examples, keys = np.zeros(1, np.int64), np.zeros(count, np.int64)
    for column in columns:
        if (column != column[0]).any():
            combined = keys * (int(column.max()) + 1) + column
            _, examples, keys = np.unique(combined, return_index=True, return_inverse=True)
    return examples, keys
