"""A vendor's library: which of its kernels takes a case, and what each kind of kernel costs on a chip."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from cubevec.hardware.schedule import Schedule, Words
from cubevec.reading.schema import NonNegative, Positive, Share, Size, Spec


class KernelCosts(Spec):
    """What a general-purpose kernel spends beyond the data flow that a hand-written one also has."""

    start_ns: NonNegative = 0
    """Reading its tiling and setting up its queues, before the first block."""
    core_start_ns: NonNegative | None = None
    """In place of the chip's `sync.core_start_ns`, for a kernel whose cores fetch less as they start."""
    block_cycles: NonNegative = 0
    """Scalar work between two blocks, during which no pipe is given anything."""
    row_cycles: NonNegative = 0
    """The same for each row of a vector kernel that takes a row's result through the scalar unit."""
    part_cycles: NonNegative = 0
    """The same for each part of attention's split keys, where the merge fetches them one after another."""
    vector_work: Positive = 1
    """The time of its vector instructions over that of the shortest chain."""
    element_cycles: NonNegative = 0
    """More of the vector unit's time for each element, where a general kernel works out every address."""
    serial_cycles: NonNegative = 0
    """If not 0, one block walks each row of a reduction alone, and its latencies add this for each element."""
    cube_work: Positive = 1
    """The time of its products over that at the cube's rate, where other instructions share their slots."""
    power_share: Share = 1
    """Below 1, it draws less power than a dense BF16 matmul, and loses only this share of the clock that one loses."""
    in_flight_share: Share = 1
    """The share of a path's bursts in flight that its loads keep up."""
    hbm_share: Share = 1
    """The share of HBM's rate for long reads that its accesses reach."""


def costs_of(library: Mapping[str, KernelCosts], kinds: Sequence[str]) -> KernelCosts:
    """Those of a kernel that is of all these kinds."""
    stated = (
        library[kind].model_dump(exclude_defaults=True)
        for kind in ("every_kernel", *kinds)
        if kind in library
    )
    return KernelCosts.model_construct(**{key: value for costs in stated for key, value in costs.items()})


class Bounds(Spec):
    """A condition on a size."""

    min: int = 0
    max: int | None = None
    multiple_of: Size = 1

    def __contains__(self, size: object) -> bool:
        assert isinstance(size, int)
        return size >= self.min and (self.max is None or size <= self.max) and size % self.multiple_of == 0


class KeySplits(Spec):
    """An attention kernel's own rule: its keys are cut into as many parts as one wave of blocks holds."""

    least_keys: Size
    """Of a part."""
    short_rows: Size
    """The queries of its short tile, whose keys take the cube's tall side."""
    short_up_to_rows: Size
    """It always takes that tile for so few queries of one sequence."""
    short_up_to_keys: Size
    """It also takes it where that leaves one wave of blocks, with at most so many keys each."""


class LibraryKernel(Spec):
    """One rule of a library's style."""

    name: str
    source: str
    """Where the library publishes the rule."""
    when: dict[str, Bounds | list[str | int | bool | list[str] | None]]
    """What each attribute of the case must be. Names are dotted, and those of the chip start with `chip.`."""
    costs: Words = ()
    """Keys of the chip's `library`. Each overrides those before it, and all of them `every_kernel`."""
    schedule: Schedule = Field(default_factory=Schedule)
    """It may name another style, for a family of kernels that is written differently."""
    shaped_by: tuple[str, ...] | None = None
    """The schedule keys that make such a kernel hand-written, if not all do."""
    layout_changes: Literal["as_needed", "all", "none"] = "as_needed"
    """Of a convolution. With `all`, even its weights are first converted to a layout of the library's own."""
    key_splits: KeySplits | None = None
    """Of attention. Without it, the keys are split as a good library would."""
    caveat: str | None = None
    """A sentence for users, where the library's time cannot be foreseen. The result then has no range."""
