"""How kernels that only use the vector unit are launched, and how large their pieces are by default."""

from cubevec.arithmetic import ceil_div, round_up
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import Dealing, LaunchBuilder

_LEAST_PIECE_ELEMENTS = 1024  # below this, starting another core costs more than it saves
_ROOM_FOR_SCALES = 0.9
_WARPS_A_BLOCK = 4
_BLOCKS_TO_HIDE_LATENCY = 8  # where a core can hold several, they overlap instead of one block's stages


def start_vector_launch(
    builder: ProgramBuilder, name: str, schedule: Schedule, cores: int | None, block_bytes: int
) -> LaunchBuilder:
    """A launch on vector cores, each of whose blocks holds `block_bytes` of their buffer."""
    core = builder.chip.vector_core
    room = int(core.capacity_bytes("vector") * _ROOM_FOR_SCALES) // max(1, block_bytes)
    resident = max(1, min(core.max_blocks, core.max_warps // _WARPS_A_BLOCK, room))
    return builder.launch(name, [builder.chip.vector_kind], cores, resident)


def vector_dealing(schedule: Schedule) -> Dealing:
    """How its blocks reach the cores."""
    assert schedule.style
    return load_style(schedule.style).dealing


def vector_stages(schedule: Schedule) -> int:
    """How many buffers its input and output have."""
    return schedule.dequant_stages or (1 if vector_dealing(schedule) == "dynamic" else 2)


def piece_capacity(chip: Chip, bytes_per_element: float) -> int:
    """The most elements that one pass through the vector buffer can take."""
    return max(1, int(chip.vector_core.capacity_bytes("vector") * _ROOM_FOR_SCALES / bytes_per_element))


def piece_shape(
    chip: Chip, schedule: Schedule, shape: tuple[int, int], bytes_per_element: float, cores: int
) -> tuple[int, int]:
    """The rows and columns of one pass: long runs of whole lines, yet enough pieces for every core."""
    rows, cols = shape
    resident = min(chip.vector_core.max_blocks, _BLOCKS_TO_HIDE_LATENCY)
    share = max(_LEAST_PIECE_ELEMENTS, ceil_div(rows * cols, cores * resident))
    elements = min(max(1, piece_capacity(chip, bytes_per_element) // resident), share)
    if cols <= elements:
        return min(rows, elements // cols), cols
    line = min(chip.l2.line_bytes, elements)
    return 1, round_up(ceil_div(cols, ceil_div(cols, elements // line * line)), line)
