"""Writing a Program: its tensors, links and launches."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program.assemble import assemble
from cubevec.program.format import Pipe, Program
from cubevec.program.grids import cell_grids
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import PipeRef
from cubevec.program.operands import Tensor
from cubevec.reading.limits import MAX_INSTRUCTIONS


@lru_cache(maxsize=64)
def _pipes_of(kind: str, cores: int, roles: tuple[tuple[str, str], ...]) -> tuple[Pipe, ...]:
    return tuple(Pipe(kind, number, name.upper(), role) for number in range(cores) for name, role in roles)


class ProgramBuilder:
    """What a kernel writes into. Tensors whose names are in `bypass` skip L2."""

    def __init__(self, chip: Chip, bypass: Collection[str] = ()) -> None:
        self.chip = chip
        self.tensors: list[Tensor] = []
        self._bypass = bypass
        self._scales: dict[Tensor, Tensor] = {}
        self._launches: list[LaunchBuilder] = []
        self._pipes: list[Pipe] = []
        self._first_pipes: dict[str, int] = {}
        for kind, core in chip.cores.items():
            self._first_pipes[kind] = len(self._pipes)
            self._pipes += _pipes_of(kind, core.count, tuple(core.pipes.items()))

    def tensor(self, name: str, rows: int, cols: int, dtype: NumberFormat, **options: Any) -> Tensor:
        """A tensor in global memory; `options` are Tensor's other fields."""
        self.tensors.append(Tensor(name, rows, cols, dtype, bypass=name in self._bypass, **options))
        return self.tensors[-1]

    def scales(self, tensor: Tensor) -> Tensor | None:
        """The tensor that holds another's scales and zero points, if its format has any."""
        if tensor.dtype.scale is None:
            return None
        if tensor in self._scales:
            return self._scales[tensor]
        rows, cols = tensor.dtype.scale_shape(tensor.rows, tensor.cols)
        # Scales of a few bytes for each row are stored along the rows, so that a tile's lie together.
        layout = "kn" if tensor.layout == "kn" or tensor.dtype.block_rows == 1 else "nk"
        options: dict[str, Any] = {"batch": tensor.batch, "layout": layout, "temporary": tensor.temporary}
        scales = self.tensor(f"{tensor.name}_scales", rows, cols, tensor.dtype, scales_of=tensor, **options)
        self.share_scales(tensor, scales)
        return scales

    def share_scales(self, tensor: Tensor, scales: Tensor) -> None:
        """Let a copy of a tensor use the original's scales."""
        self._scales[tensor] = scales

    def link(self, name: str) -> PipeRef:
        """A pipe that all cores share. Pass it in a Hop to send a copy over it."""
        link = Pipe("", 0, name, "link")
        if link not in self._pipes:
            self._pipes.append(link)
        return PipeRef(self._pipes.index(link), 0)

    def launch(
        self, name: str, kinds: Sequence[str], groups: int | None = None, resident: int = 1
    ) -> LaunchBuilder:
        """A kernel on up to `groups` groups of these kinds of cores, each with `resident` blocks at once."""
        launch = LaunchBuilder(name, self.chip, kinds, self._first_pipes, resident)
        if not 0 < (groups or 1) <= launch.groups:
            raise InputError(
                f"cores: {name} is asked to use {groups or 1}, but {self.chip.name} has room for {launch.groups}; "
                "lower it, or raise the chip's count"
            )
        launch.groups = groups or launch.groups
        self._launches.append(launch)
        return launch

    def build(self) -> Program:
        """The Program, as flat arrays."""
        grids, cells = cell_grids(self.tensors, self._launches, self.chip.l2)
        launches = tuple(assemble(launch, self.tensors, grids) for launch in self._launches)
        program = Program(launches, tuple(self.tensors), grids, cells, tuple(self._pipes))
        if program.instructions > MAX_INSTRUCTIONS:
            raise InputError(
                f"this needs {program.instructions:,} instructions, above the limit of {MAX_INSTRUCTIONS:,}; "
                "use larger tiles or a smaller case"
            )
        return program
