"""A channel: one vector core that takes its slice of a collective through every step.

By symmetry, what a rank sends is what it receives. So a send is a store to the rank's own inbox that
crosses a link on its way, and incoming data takes its share of L2 and HBM.
"""

from math import ceil

from cubevec.arithmetic import ceil_div, round_up
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.collectives.algorithms import Round
from cubevec.ops.collectives.case import CollectiveCase, ExpertExchangeCase
from cubevec.ops.collectives.plans import Plan
from cubevec.program import format as fmt
from cubevec.program.affine import Affine, Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.nodes import Hop
from cubevec.program.operands import Meaning, Region, Tensor, Tile, View
from cubevec.program.streams import GroupCore

_BYTE = FORMATS["int8"]
_STAGES = 4
_PIECE_BYTES = 16 * 1024
_LEAST_SLICE_BYTES = 4096  # below this, starting another core costs more than it saves


def channel_count(plan: Plan, chip: Chip, link_cores: int | None) -> int:
    """How many cores share the work."""
    if (link_cores or 1) > chip.vector_core.count:
        raise InputError(
            f"link_cores: {chip.name} has {chip.vector_core.count} vector cores, not {link_cores}; lower it"
        )
    wanted = ceil(max(step.sent_bytes for step in plan.steps) / _LEAST_SLICE_BYTES)
    return link_cores or min(wanted, plan.links.cores, chip.vector_core.count)


class Exchange:
    """A collective's plan and buffers. Each buffer has a row for each of `channels`."""

    def __init__(
        self, builder: ProgramBuilder, case: CollectiveCase | ExpertExchangeCase, plan: Plan, channels: int
    ) -> None:
        self.builder, self.plan, self.channels = builder, plan, channels
        self.element_bits = max(8, case.a_dtype.bits)
        self.widest_bytes = max(self.slice_bytes(step.sent_bytes + step.local_bytes) for step in plan.steps)
        whole = max(self.widest_bytes, self.slice_bytes(case.bytes))
        self.source = builder.tensor("send", channels, whole, _BYTE)
        self.inbox = builder.tensor("inbox", channels, self.widest_bytes, _BYTE, temporary=True)
        self.result = builder.tensor("receive", channels, whole, _BYTE)

    def slice_bytes(self, size: float) -> int:
        """One channel's part of so many bytes."""
        return round_up(ceil(size / self.channels), self.builder.chip.l2.sector_bytes)

    def hops(self, step: Round, size: int) -> list[Hop]:
        """The links that a piece crosses, each for its share of the step."""
        plan, ps_per_ns = self.plan, 1e3 * size / step.sent_bytes
        ports = [self.builder.link(f"PORT{port}") for port in range(plan.links.ports)]
        near = ports[: plan.ports_used(step)] if step.node_bytes else []
        hops = [Hop(port, ceil(plan.node_ns(step) * ps_per_ns)) for port in near]
        if step.network_bytes:
            hops.append(Hop(self.builder.link("NETWORK"), ceil(plan.network_ns(step) * ps_per_ns)))
        return hops


class Channel:
    """The streams and rings of one core."""

    def __init__(self, exchange: Exchange, core: GroupCore) -> None:
        self.exchange, self.plan, self.launch = exchange, exchange.plan, core.launch
        room_bytes = core.spec.capacity_bytes("vector") // (2 * _STAGES)
        self.piece_bytes = max(1, min(_PIECE_BYTES, room_bytes, exchange.widest_bytes))
        piece = [Tile("vector", 1, self.piece_bytes, _BYTE)]
        self.loader, self.adder, self.sender = (core.stream(name) for name in ("receiver", "adder", "sender"))
        self.loaded = self.launch.ring("received", self.loader, self.adder, _STAGES, piece)
        self.summed = self.launch.ring("to send", self.adder, self.sender, _STAGES, piece)
        self.arrival = self.launch.ring("arrival", self.sender, self.loader, slots=1)

    def write(self, row: Affine) -> None:
        """The whole collective, for the channel with that number."""
        setup_ps = max(1, round(self.plan.protocol.setup_ns * 1e3))
        cost = {"hold_ps": setup_ps, "cause": fmt.OVERHEAD, "resource": fmt.BY_SYNC}
        self.loader.work(self.loader.core.pipe("scalar"), cost, Meaning("meet_peers"))
        read_at = written_at = 0
        for number, step in enumerate(self.plan.steps):
            size = self.exchange.slice_bytes(step.sent_bytes + step.local_bytes)
            reads_own, writes_own = number == 0 or step.addends > 1, step.keeps or not step.sent_bytes
            with self.launch.loop(step.repeats) as repeat:
                own = self._next(self.exchange.source, row, read_at, repeat, size, step.repeats)
                kept = self._next(self.exchange.result, row, written_at, repeat, size, step.repeats)
                received = self.exchange.inbox.tile(row, 0, 1, size)
                self._write_step(step, own if reads_own else received, received, kept)
            read_at += size * step.repeats * reads_own
            written_at += size * step.repeats * writes_own

    def _write_step(self, step: Round, first: Region, received: Region, kept: Region) -> None:
        for offset, size in self.launch.steps(first.cols, self.piece_bytes):
            incoming = received.part(1, size, 0, offset)
            with self.summed.fill() as (total,):
                self._take(first.part(1, size, 0, offset))
                if step.addends > 1:
                    with self.launch.loop(step.addends - 1):
                        self._take(incoming, add_to=total)
            with self.summed.drain() as (total,):
                if step.keeps or not step.sent_bytes:
                    self.sender.store(kept.part(1, size, 0, offset), total)
                if step.sent_bytes:
                    self.sender.store(incoming, total, self.exchange.hops(step, size))
        if step.sent_bytes:
            self._wait_for_peers(step)

    def _take(self, piece: Region, add_to: View | None = None) -> None:
        with self.loaded.fill() as (slot,):
            self.loader.load(slot, piece)
        with self.loaded.drain():
            if add_to:
                values = ceil_div(piece.cols * 8, self.exchange.element_bits)
                self.adder.vector("add", add_to.part(1, values), [slot.part(1, values)], ["add_fp32"])

    def _wait_for_peers(self, step: Round) -> None:
        latency_ps = round(self.plan.latency_ns(step) * 1e3)
        self.arrival.take(self.sender)
        self.arrival.give(self.sender)
        with self.arrival.drain():
            cost = {"hold_ps": max(1, latency_ps), "cause": fmt.WAIT_LINK, "resource": fmt.BY_LINK}
            self.loader.work(self.loader.core.pipe("scalar"), cost, Meaning("wait_for_peers"))

    @staticmethod
    def _next(tensor: Tensor, row: Affine, at: int, repeat: Affine, size: int, repeats: int) -> Region:
        """A step's slice of a tensor: further on at each repeat, or from its start once it runs out."""
        start: Index = at + repeat * size
        if at + size * repeats > tensor.cols:
            start = repeat * size if size * repeats <= tensor.cols else 0
        return tensor.tile(row, start, 1, size)
