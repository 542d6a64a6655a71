"""A recorded launch: the compiler's output, the grid and the arguments."""

import hashlib
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Annotated, Any, NamedTuple

from numpy.typing import NDArray
from pydantic import Field, InstanceOf

from cubevec.hardware.schedule import Schedule
from cubevec.ops.case import Case

OP = "triton"


class SourceLine(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


class MachineCode(NamedTuple):
    """What the compiler made for one NVIDIA architecture. Its line numbers are those of the kernel's `ir`."""

    sass: str
    registers: int
    """Of each thread."""
    spilled_bytes: int
    shared_bytes: int
    loads_ahead: Mapping[int, int]
    """For each pipelined load: how many steps of its loop it runs ahead."""
    lanes: Mapping[int, tuple[tuple[int, int], ...]]
    """For each access, along each axis of its tile: how many of a warp's threads there are, and how far apart."""


class KernelVariant(NamedTuple):
    """One compiled form of a `@triton.jit` function."""

    name: str
    ir: str
    """Triton's TTIR, which does not depend on the chip."""
    sources: Mapping[int, SourceLine]
    """By line of the IR."""
    listing: tuple[SourceLine, ...]
    """All lines of the functions that those lie in."""
    constants: Mapping[str, Any]
    warps: int
    stages: int
    machine: MachineCode | None


class Allocation(NamedTuple):
    """The memory behind one or more of a launch's tensors."""

    name: str
    size_bytes: int
    contents: NDArray[Any] | None
    """Its bytes, if it holds indices or counts that the program computed."""


class Pointer(NamedTuple):
    """A tensor, as a kernel receives it."""

    buffer: int
    offset_bytes: int


class Descriptor(NamedTuple):
    """A tensor descriptor that was made on the host. Its strides count elements."""

    base: Pointer
    shape: tuple[int, ...]
    strides: tuple[int, ...]


Argument = int | float | Pointer | Descriptor


@dataclass(frozen=True, eq=False, repr=False)
class TritonLaunch:
    """`arguments` are those of the IR's function."""

    kernel: KernelVariant
    grid: tuple[int, int, int]
    arguments: tuple[Argument, ...]
    buffers: tuple[Allocation, ...]

    @cached_property
    def digest(self) -> str:
        """Equal for launches that take the same time."""
        contents = [each.contents is not None and each.contents.tobytes() for each in self.buffers]
        sizes = [each[:2] for each in self.buffers]
        digest = hashlib.sha256(repr((self.kernel, self.grid, self.arguments, sizes)).encode())
        digest.update(pickle.dumps(contents))
        return digest.hexdigest()[:24]


class TritonCase(Case):
    """No file can state one, since it comes from running Python."""

    op: str = OP
    kernel: str
    digest: str
    launch: Annotated[InstanceOf[TritonLaunch], Field(exclude=True)]

    def title(self) -> str:
        """The kernel and its grid."""
        return f"{self.kernel}, {prod(self.launch.grid):,} blocks of {self.launch.kernel.warps} warps"

    def own_kernel(self) -> Callable[[Any], Schedule]:
        """What writes the launch."""
        from cubevec.ops.triton.lowering import write_launch

        return partial(write_launch, case=self)
