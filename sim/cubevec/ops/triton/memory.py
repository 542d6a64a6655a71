"""A launch's buffers, laid end to end in one space of addresses."""

from collections.abc import Sequence

import numpy as np

from cubevec.arithmetic import round_up
from cubevec.ops.triton.arithmetic import Array
from cubevec.ops.triton.case import Pointer, TritonLaunch
from cubevec.ops.triton.ir import bytes_of

PAGE_BYTES = 4096


def buffer_starts(sizes_bytes: Sequence[int]) -> Array:
    """Where each buffer starts, and where the last ends. None starts at 0, which is the null pointer."""
    return np.cumsum([PAGE_BYTES, *(round_up(max(1, size), PAGE_BYTES) for size in sizes_bytes)])


class Memory:
    """Addresses are bytes."""

    def __init__(self, launch: TritonLaunch) -> None:
        self._buffers = launch.buffers
        self.starts = buffer_starts([buffer.size_bytes for buffer in launch.buffers])

    def address(self, pointer: Pointer) -> int:
        """Where an argument points."""
        return int(self.starts[pointer.buffer]) + pointer.offset_bytes

    def buffers(self, addresses: Array) -> Array:
        """The buffer that each address lies in, or else the nearest."""
        return (np.searchsorted(self.starts, addresses, "right") - 1).clip(0, len(self._buffers) - 1)

    def offsets(self, addresses: Array) -> Array:
        """How far into its buffer each lies."""
        return addresses - self.starts[self.buffers(addresses)]

    def read(self, addresses: Array, element: str) -> Array:
        """The integers there. A masked load may point anywhere, and gets some other entry."""
        width, buffers, offsets = bytes_of(element), self.buffers(addresses), self.offsets(addresses)
        values = np.zeros(addresses.shape, np.int64)
        for number in range(buffers.min(), buffers.max() + 1):
            contents = self._buffers[number].contents
            if contents is not None and len(contents) >= width:
                entries = contents[: len(contents) // width * width].view(f"i{width}")
                values = np.where(buffers == number, entries.take(offsets // width, mode="clip"), values)
        return values
