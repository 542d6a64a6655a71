"""Finding two accesses to the same data, one of them a write, that nothing orders."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

from cubevec.arithmetic import ceil_div
from cubevec.checking.order import Clock, Stamp
from cubevec.checking.places import Rectangle, companions, matrix_of, tile_of
from cubevec.checking.walk import Walker
from cubevec.program import format as fmt
from cubevec.program.operands import Meaning, Operand, Region, Tensor

Access = Literal["read", "write", "add"]
_CONFLICTS: dict[Access, tuple[Access, ...]] = {
    "read": ("write", "add"),
    "write": ("read", "write", "add"),
    "add": ("read", "write"),  # additions to global memory are atomic
}
_PATCH_ROWS, _PATCH_COLS = 32, 512  # accesses to a tensor are filed by patches, to compare only neighbours


@dataclass(frozen=True)
class Race:
    """Two streams that touch the same data with no wait between them. Each such pair is listed once."""

    launch: str
    place: str
    first_stream: str
    first_access: Access
    second_stream: str
    second_access: Access

    def __str__(self) -> str:
        return (
            f"{self.launch}: no wait orders {self.second_stream}'s {self.second_access} of {self.place} "
            f"against {self.first_stream}'s {self.first_access}"
        )


def written_tensors(launch: fmt.Launch) -> set[Tensor]:
    """The tensors that a launch stores to."""
    outputs = (meaning.output for meaning in launch.meanings.values())
    return {output.tensor for output in outputs if isinstance(output, Region)}


class RaceFinder:
    """Watches one launch. The end of a launch orders everything."""

    def __init__(self, launch: fmt.Launch) -> None:
        self.races: dict[Race, None] = {}
        self._launch, self._written = launch, written_tensors(launch)
        self._history: dict[tuple[Hashable, Access], dict[tuple[Stamp, Rectangle], int]] = defaultdict(dict)

    def watch(self, walker: Walker, opcode: int, meaning: Meaning) -> None:
        """Note what an instruction reads and writes."""
        clock = walker.clock
        stamp = clock.stamp(loads=opcode == fmt.LOAD)
        accesses: list[tuple[Operand, Access]] = [(operand, "read") for operand in meaning.inputs]
        adds = opcode == fmt.STORE and meaning.operation == "add"
        accesses += [(output, "add" if adds else "write") for output in meaning.outputs]
        for operand, access in accesses:
            for where, part in self._touched(walker, operand, access):
                for earlier, earlier_access in self._unordered(clock, stamp, where, part, access):
                    self._report(operand, (earlier, earlier_access), (stamp, access))
                self._history[where, access][stamp, part] = clock.epoch

    def _touched(
        self, walker: Walker, operand: Operand, access: Access
    ) -> Iterator[tuple[Hashable, Rectangle]]:
        if isinstance(operand, Region):
            if operand.tensor in self._written:
                batch, part = matrix_of(walker, operand)
                down = range(part.top // _PATCH_ROWS, ceil_div(part.bottom, _PATCH_ROWS))
                across = range(part.left // _PATCH_COLS, ceil_div(part.right, _PATCH_COLS))
                if all(part.shape):
                    yield from (((operand.tensor, batch, *patch), part) for patch in product(down, across))
            return
        key, part = tile_of(walker, operand)
        yield key, part
        if access == "read":  # reading elements takes their scales too
            for number in companions(key.ring, key.number):
                tile = key.ring.tiles[number]
                yield key._replace(number=number), Rectangle(0, tile.rows, 0, tile.cols)

    def _unordered(
        self, clock: Clock, stamp: Stamp, where: Hashable, part: Rectangle, access: Access
    ) -> Iterator[tuple[Stamp, Access]]:
        for kind in _CONFLICTS[access]:
            for (earlier, its_part), epoch in self._history[where, kind].items():
                if earlier != stamp and not clock.follows(earlier, epoch) and part.overlaps(its_part):
                    yield earlier, kind

    def _report(self, operand: Operand, first: tuple[Stamp, Access], second: tuple[Stamp, Access]) -> None:
        if isinstance(operand, Region):
            place = f"tensor '{operand.tensor.name}'"
        else:
            place = f"ring '{operand.ring.name}' in {operand.buffer.upper()}"
        names = self._launch.stream_names
        other = names[first[0].role] + ("" if first[0].worker == second[0].worker else " of another block")
        self.races[Race(self._launch.name, place, other, first[1], names[second[0].role], second[1])] = None
