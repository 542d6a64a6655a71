"""The Program: flat arrays of instructions and blocks, as the engines run them.

Times are int64 picoseconds. Codes are plain integers, which cost nothing in either engine.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from cubevec.program.listing import Listing
    from cubevec.program.operands import Meaning, RingLayout, Tensor

Records = NDArray[Any]
Integers = NDArray[np.int64]

# Opcodes that count as instructions.
WAIT, SIGNAL, WORK, LOAD, STORE, BARRIER = range(6)
# Opcodes that only steer a stream.
LOOP, REPEAT, ADVANCE, JUMP, NEXT_BLOCK, TAKE_BLOCK, ENTER, PAUSE, LOOK_UP = range(6, 15)

# What a pipe's time goes to.
CAUSES = (
    "useful",
    "padding",
    "overhead",
    "wait_hbm",
    "wait_l2",
    "wait_link",
    "wait_on_chip",
    "wait_compute",
    "wait_buffer",
    "wait_core",
    "launch",
    "tail",
)
(
    USEFUL,
    PADDING,
    OVERHEAD,
    WAIT_HBM,
    WAIT_L2,
    WAIT_LINK,
    WAIT_ON_CHIP,
    WAIT_COMPUTE,
    WAIT_BUFFER,
    WAIT_CORE,
    LAUNCH,
    TAIL,
) = range(len(CAUSES))
AS_SUPPLIED = -1  # the cause of a signal whose waiter should blame whatever held the signaller up

# What the critical path is summed by.
RESOURCES = ("launch", "sync", "cube", "vector", "on_chip", "port", "latency", "l2", "hbm", "link")
BY_LAUNCH, BY_SYNC, BY_CUBE, BY_VECTOR, BY_ON_CHIP, BY_PORT, BY_LATENCY, BY_L2, BY_HBM, BY_LINK = range(
    len(RESOURCES)
)

# A stream's registers: its worker's number, what it last looked up, ring counters, loop indices, then the
# block's fields.
WORKER_REGISTER, LOOKUP_REGISTER = 0, 1
FIRST_COUNTER, MAX_COUNTERS = 2, 6
FIRST_LOOP, MAX_LOOP_DEPTH = FIRST_COUNTER + MAX_COUNTERS, 6
FIRST_FIELD, MAX_FIELDS = FIRST_LOOP + MAX_LOOP_DEPTH, 12
REGISTERS = FIRST_FIELD + MAX_FIELDS

NOTHING = -1


def record(*fields: str | tuple[str, int]) -> np.dtype[np.void]:
    """A record of int64 fields; a (name, length) is a small array."""
    return np.dtype([(f, np.int64) if isinstance(f, str) else (f[0], np.int64, (f[1],)) for f in fields])


INSTRUCTION = record(
    "opcode",
    "target",  # the semaphore, tensor or address that it names; ADVANCE: the modulus; ENTER: is it dynamic
    "register",
    "ordered",  # it touches shared state, so it runs in (tick, stream) order
    "pipe",  # in group 0
    "pipe_stride",  # from one group to the next
    "hold_ps",  # on its pipe, if nothing else holds it up
    "useful_ps",
    "padding_ps",
    "latency_ps",
    "cause",
    "resource",
    "first_hop",
    "end_hop",
    "row",  # an expression; LOOP: the count; LOOK_UP: which of the launch's lookups
    "col",  # an expression; LOOP: the first index
    "col_bits",  # bits for each unit of `col`
    "rows",
    "row_bytes",
    "l2_ps",
    "same_line_l2_ps",
    "outside_l2_ps",  # more, if all of it lies outside its tensor
    "hbm_ps_per_mib",
    "fetches_sectors",
    "fetch_bytes",  # a miss brings whole units of this size
    "issue_ps",  # if not 0, a transfer is asynchronous and holds its stream only this long
    "sooner_ps",  # an asynchronous load that misses L2 takes this much less than a whole tile's slowest line
    "at_once",  # SIGNAL: it does not wait for the stream's work to land
    "counts_on",  # LOOP: its index runs on from the first, and does not wrap round
    "profiled",  # the time that streams spend at it is summed
    "window_share",  # of the bytes that its path may have in flight
    "fill_share",  # of the lines that a store allocates, those that it writes only in part
    "ring",  # the ring whose slot it takes or frees, for occupancy
)
HOP = record("pipe", "pipe_stride", "hold_ps", "cause", "resource")
EXPRESSION = record("constant", "first_term", "end_term", "divisor")
TERM = record(
    "register", "factor", "table"
)  # with a table, the register numbers an entry of the lookups from there
SEMAPHORE = record("consumer", "slots", "credits")
TENSOR = record(
    "batch_rows",  # stored rows of each matrix
    "batch_stride",  # the same in whole cells
    "rows",
    "pitch_bytes",
    "cell_rows",
    "cell_bytes",
    "cells_across",
    "first_cell",
    "bypass",
    "wraps",  # a column past the end of a row lies in a later row
)


class Pipe(NamedTuple):
    """Hardware that is busy until some tick: a core's pipe or, with no `kind`, a link."""

    kind: str
    core: int
    name: str
    role: str


@dataclass(frozen=True)
class Launch:
    """One kernel. Each of `groups` x `resident` workers runs every stream over the blocks it is dealt."""

    name: str
    kinds: tuple[str, ...]
    """The kind of each core of a group."""
    follows: int
    """Among launches that run side by side, the one before it on its stream, or NOTHING."""
    first_group: int
    groups: int
    resident: int
    group_start_ps: Integers
    """From the launch until each group can run."""
    stream_names: tuple[str, ...]
    stream_starts: tuple[int, ...]
    """Where each stream's code starts."""
    code: Records
    hops: Records
    expressions: Records
    terms: Records
    lookups: Integers
    """The numbers of the rows that it gathers, and addresses and counts that follow no rule."""
    semaphores: Records
    semaphore_names: tuple[str, ...]
    barrier_streams: int
    """How many streams meet at a barrier."""
    entries: Integers
    """[body, stream] -> address."""
    block_bodies: Integers
    block_fields: Integers
    """[block, field], in schedule order."""
    field_names: tuple[str, ...]
    body_extents: tuple[dict[str, int], ...]
    block_workers: Integers | None
    """Who runs each block; None where the next free worker does."""
    rings: "tuple[RingLayout, ...]"
    meanings: "Mapping[int, Meaning]"
    """By address. Engines ignore them."""
    buffer_bytes: dict[str, int]
    """What one core holds in each buffer."""
    instructions: int
    flops: int
    """Useful ones, on the cube."""

    @property
    def workers(self) -> int:
        """How many blocks run at once."""
        return self.groups * self.resident


@dataclass(frozen=True)
class Program:
    """Launches that share L2, in stages that run one after another."""

    launches: tuple[Launch, ...]
    stages: tuple[range, ...]
    """The launches of each stage: one, or several that run side by side."""
    tensors: "tuple[Tensor, ...]"
    grids: Records
    """Each tensor's grid of L2 cells."""
    cells: int
    pipes: tuple[Pipe, ...]
    advice: "Mapping[str, str]"
    """On the slow paths that its kernels are on, by their names. Engines ignore it."""
    l2_dirty_share: float = 0
    """Of what earlier kernels left in L2 beside its own tensors."""
    listing: "Listing | None" = None
    """Of a user's kernel: its source, and what each line does. Engines ignore it."""

    @property
    def instructions(self) -> int:
        """How many a run executes."""
        return sum(launch.instructions for launch in self.launches)

    @property
    def flops(self) -> int:
        """Useful floating-point or integer operations on the cube."""
        return sum(launch.flops for launch in self.launches)
