"""Ring buffers. Every dependency between streams follows from filling and draining their slots."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from cubevec.errors import ProgramError
from cubevec.program import format as fmt
from cubevec.program.affine import Affine
from cubevec.program.operands import Meaning, RingLayout, View
from cubevec.program.streams import Stream


@dataclass(frozen=True)
class Semaphore:
    """A FIFO of timestamps from one stream to another."""

    name: str
    consumer: int
    slots: int
    credits: int = 0
    cause: int = fmt.WAIT_BUFFER
    latency_ps: int = 0


def whole_tiles(layout: RingLayout) -> tuple[View, ...]:
    """A view of each tile of a slot."""
    zero = Affine.of(0)
    return tuple(View(layout, at, zero, zero, tile.rows, tile.cols) for at, tile in enumerate(layout.tiles))


class Ring:
    """A slot is full once every producer has filled it, and free once every consumer has drained it."""

    def __init__(self, layout: RingLayout, producers: Sequence[Stream], consumers: Sequence[Stream]) -> None:
        self.layout = layout
        self.tiles = whole_tiles(layout)
        self._producers, self._consumers = list(producers), list(consumers)
        self._launch = producers[0].core.launch
        self._number = self._launch.rings.index(layout)
        self._counter: int | None = None
        pairs = [(producer, consumer) for producer in producers for consumer in consumers]
        self._full = {pair: self._semaphore("full", *pair) for pair in pairs}
        self._free = {pair: self._semaphore("free", *reversed(pair)) for pair in pairs}

    def slot_number(self) -> Affine:
        """Which slot a stream holds, for a ring whose data lies in a tensor. Call it before any body."""
        if self._counter is None:
            self._counter = self._launch.new_counter()
        return Affine.register(self._counter)

    def fill(self, by: Stream | None = None) -> AbstractContextManager[tuple[View, ...]]:
        """Wait for a free slot and give its tiles; afterwards, pass it to the consumers."""
        return self._holding(self._one_of(self._producers, by))

    def drain(self, by: Stream | None = None) -> AbstractContextManager[tuple[View, ...]]:
        """Wait for a full slot and give its tiles; afterwards, free it."""
        return self._holding(self._one_of(self._consumers, by))

    def take(self, stream: Stream) -> tuple[View, ...]:
        """The first half of `fill` or `drain`, for slots whose use does not nest."""
        fills = stream in self._producers
        waits = [
            (self._free if fills else self._full)[pair] for pair in self._full if pair[not fills] is stream
        ]
        for semaphore in waits:
            counted = stream is self._producers[0] and semaphore == waits[-1]
            stream.emit(fmt.WAIT, target=semaphore, ring=self._number if counted else fmt.NOTHING)
        return self.tiles

    def give(self, stream: Stream) -> None:
        """The second half of `fill` or `drain`."""
        fills = stream in self._producers
        signals = [
            (self._full if fills else self._free)[pair] for pair in self._full if pair[not fills] is stream
        ]
        for semaphore in signals:
            last, spec = semaphore == signals[-1], self._launch.semaphores[semaphore]
            stream.emit(
                fmt.SIGNAL,
                Meaning("pass_slot", attributes={"ring": self.layout}) if last else None,
                target=semaphore,
                cause=spec.cause,
                latency_ps=spec.latency_ps,
                ring=self._number if last and stream is self._consumers[0] else fmt.NOTHING,
            )
        if self._counter is not None:
            stream.emit(fmt.ADVANCE, register=self._counter, target=self.layout.slots)

    @contextmanager
    def _holding(self, stream: Stream) -> Iterator[tuple[View, ...]]:
        yield self.take(stream)
        self.give(stream)

    def _one_of(self, streams: list[Stream], by: Stream | None) -> Stream:
        if by is None and len(streams) == 1:
            return streams[0]
        if by is None or by not in streams:
            names = ", ".join(stream.name for stream in streams)
            raise ProgramError(f"ring '{self.layout.name}': say which of its streams does this: {names}")
        return by

    def _semaphore(self, state: str, signaller: Stream, waiter: Stream) -> int:
        chip, slots = self._launch.chip, self.layout.slots
        same_core = signaller.core is waiter.core
        latency_ps = (
            signaller.core.spec.signal_cycles * chip.cycle_ps
            if same_core
            else chip.sync.cross_core_flag_ns * 1e3
        )
        # What a peer loads into the waiter's own buffer is awaited from memory, not from that peer.
        supplied = same_core or (signaller.core.kind == waiter.core.kind and bool(self.layout.tiles))
        cause = fmt.WAIT_BUFFER if state == "free" else fmt.AS_SUPPLIED if supplied else fmt.WAIT_CORE
        name = f"a {state} slot of '{self.layout.name}' from {signaller.name}"
        credits = slots if state == "free" else 0
        self._launch.semaphores.append(
            Semaphore(name, waiter.index, slots, credits, cause, round(latency_ps))
        )
        return len(self._launch.semaphores) - 1
