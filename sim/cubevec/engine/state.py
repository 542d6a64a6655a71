"""Everything that changes while a stage runs, as named records.

The compiled engine works on these arrays; the SimPy engine on plain objects with the same fields.
"""

from typing import Any, NamedTuple

from cubevec.program import format as fmt
from cubevec.program.format import record

_PATH = len(fmt.RESOURCES)
Row = Any
"""One record, or the plain object that stands in for it."""

RUNNING, BLOCKED, AT_BARRIER, FINISHED, NOT_LAUNCHED = range(5)

STREAM = record(
    "number",
    "pc",
    "status",
    "clock",  # when it can issue its next instruction
    "landed",  # when all that it has issued is complete
    "launch",  # among those of its stage
    "group",
    "neighbourhood",  # one bit, shared with the groups whose reads merge with its own
    "distance_ps",  # how much farther from L2 its core lies than the nearest
    "worker",  # this, its block and its addresses count through all the launches of the stage
    "first_entry",  # of its role, in the table of entries
    "block",
    "first_semaphore",
    "executed",
    "cause",  # why the clock last moved,
    "since",  # from this tick on,
    "earlier_cause",  # and why before that
    "has_signalled",  # since its last wait for input,
    "resumed",  # which ended here.
    "starved_ps",  # Its waits between two signals took this long,
    "starved_by",  # mostly for this,
    "starved_lead_ps",  # which is this far ahead of the other causes,
    "worked_as",  # what a wait for its last instruction is blamed on
    ("registers", fmt.REGISTERS),
    ("loop_left", fmt.MAX_LOOP_DEPTH),
    ("loop_count", fmt.MAX_LOOP_DEPTH),
    ("path", _PATH),  # the longest path to `clock`, by resource
    ("landed_path", _PATH),
)
PIPE = record("free", "busy_ps", "events", "first_event", "event_room", ("spent_ps", len(fmt.CAUSES)))
SEMAPHORE = record("first_token", "slots", "oldest", "waiting", "consumer", "blocked")
TOKEN = record("tick", "cause", "resumed", "starved_ps", "starved_by", ("path", _PATH))
CELL = record(
    "valid_bytes",
    "dirty_bytes",
    "unasked_bytes",  # came with their lines, and have not been read yet
    "ready",  # when what was last fetched into it arrives
    "joinable_until",  # until when a request for the rest of its lines can join that fetch
    "reader",  # the group that last read it,
    "read_until",  # when that read ends,
    "neighbourhoods",  # and a bit for each that has read it since it was last idle
    "newer",
    "older",
)
ACCESS = record(  # the transfer being priced
    "first_row",
    "end_row",
    "first_byte",
    "end_byte",
    "matrix_end",  # the row after the last of the matrix that it lies in
    "first_down",  # and the cells under it
    "end_down",
    "first_across",
    "end_across",
    "moved_bytes",
    "missed_bytes",
    "fetched_bytes",
    "repeated_bytes",
    "late_bytes",  # first asked for too long after their lines were fetched
    "same_line_bytes",
    "written_back_bytes",
    "ready",
)
TRAFFIC_COUNTERS = (
    "l2_busy_ps",
    "hbm_busy_ps",
    "hbm_repeat_ps",  # the part of that spent on lines that were already on their way
    "l2_read_bytes",
    "l2_hit_bytes",
    "l2_write_bytes",
    "hbm_read_bytes",
    "hbm_write_bytes",
    "hbm_fill_bytes",
)
LAUNCH = record(
    "number",  # in the Program
    "follower",  # the launch of this stage that starts when it ends
    "first_stream",
    "end_stream",
    "first_group",
    "first_instruction",
    "first_block",
    "end_block",
    "next_block",
    "first_field",
    "block_fields",
    "roles",
    "running",  # how many of its streams have not finished
    "start",
    "barrier_streams",
    "barrier_arrivals",
    "barrier_tick",
    "barrier_latest",
    ("barrier_path", _PATH),
)

SHARED = record(
    "overflowed",  # a stream that signalled a semaphore once too often
    "queued",  # streams in the compiled engine's heap,
    "runnable",  # and on its stack
    "capacity_bytes",
    "l2_latency_ps",
    "hbm_latency_ps",
    "write_ps_per_mib",
    "repeat_miss_share",
    "fill_cost_share",
    "neighbour_cores",
    "latency_spread_ps",
    "merge_ps",
    "loaded_latency_ps",
    "hbm_load_ps",  # HBM's recent work, which leaks away,
    "hbm_load_at",  # as of this tick
    "used_bytes",
    "stale_bytes",  # left by earlier kernels, and older than any cell
    "stale_dirty_share",
    "newest",
    "oldest",
    "l2_free",
    "hbm_free",
    *TRAFFIC_COUNTERS,
    "bin_ps",  # 0 unless a timeline is recorded
    "bins",
    "window_start",
    "window_end",
)
EVENT = record("launch", "pc", "block", "start", "end", "idle_ps", "idle_cause", "held_by")
BLOCK_SPAN = record("group", "start", "end")
TRAFFIC_BIN = record("l2_bytes", "hbm_read_bytes", "hbm_write_bytes", "l2_busy_ps", "hbm_busy_ps")
OCCUPANCY_BIN = record("change", "partial_ps")


class Machine(NamedTuple):
    """The arrays of a stage's launches, and the state of the chip that runs them."""

    code: Any
    hops: Any
    expressions: Any
    terms: Any
    lookups: Any
    entries: Any
    block_bodies: Any
    block_fields: Any
    following_block: Any
    """Under static dealing, the same worker's next block."""
    worker_blocks: Any
    """Each worker's first block or, under dynamic dealing, its present one."""
    tensors: Any
    launches: Any
    streams: Any
    pipes: Any
    semaphores: Any
    tokens: Any
    cells: Any
    access: Any
    shared: Any
    code_ps: Any
    """By address: the time that streams have spent at each profiled instruction."""
    events: Any
    block_spans: Any
    busy_bins: Any
    traffic_bins: Any
    occupancy_bins: Any


CHANGING = Machine._fields[Machine._fields.index("worker_blocks") :]
"""The fields that a run writes to."""
