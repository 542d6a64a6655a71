"""A launch's blocks. Those with the same extents share a variant of the body."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from cubevec.errors import LimitError, ProgramError
from cubevec.program import format as fmt
from cubevec.program.affine import Affine
from cubevec.reading.limits import MAX_BLOCKS


def check_block_count(blocks: int) -> None:
    """Call this before making arrays with an entry for each block."""
    if blocks > MAX_BLOCKS:
        raise LimitError(
            f"this needs {blocks:,} blocks, above the limit of {MAX_BLOCKS:,}; use larger tiles or a smaller case"
        )


class Blocks:
    """Arrays with an entry for each block, in schedule order: its sizes, its addresses, and perhaps its worker."""

    def __init__(
        self,
        extents: Mapping[str, ArrayLike],
        fields: Mapping[str, ArrayLike],
        workers: ArrayLike | None = None,
    ) -> None:
        if len(fields) > fmt.MAX_FIELDS:
            raise ProgramError(f"a block has up to {fmt.MAX_FIELDS} fields, not {len(fields)}")
        ones, *columns = np.broadcast_arrays(
            np.ones(1), *map(np.asarray, (*extents.values(), *fields.values()))
        )
        self.count = len(ones)
        check_block_count(self.count)
        self.workers = None if workers is None else np.asarray(workers, np.int64)
        self.field_names = tuple(fields)
        self.fields = np.array(columns[len(extents) :], np.int64).reshape(len(fields), self.count).T.copy()
        examples, self.variants = _distinct_rows(columns[: len(extents)], self.count)
        self.variant_count = len(examples)
        self.extents = {name: columns[at][examples].astype(np.int64) for at, name in enumerate(extents)}
        """By variant."""
        alignments = np.gcd.reduce(self.fields, axis=0).tolist()
        self._addresses = {
            name: Affine.register(fmt.FIRST_FIELD + at, alignments[at]) for at, name in enumerate(fields)
        }

    def extents_of(self, variant: int) -> dict[str, int]:
        """Those of one variant."""
        return {name: int(sizes[variant]) for name, sizes in self.extents.items()}

    def one(self, variant: int) -> SimpleNamespace:
        """The running block: each extent is a number, and each field an address."""
        return SimpleNamespace(**self.extents_of(variant), **self._addresses)

    def each(self) -> SimpleNamespace:
        """The same for all variants at once: an extent that differs between them is an array."""
        varying = {name: sizes for name, sizes in self.extents.items() if (sizes != sizes[0]).any()}
        return SimpleNamespace(**self.extents_of(0) | varying, **self._addresses)


def _distinct_rows(columns: Sequence[fmt.Integers], count: int) -> tuple[fmt.Integers, fmt.Integers]:
    """One row for each distinct set of values, and the set of every row."""
    examples, keys = np.zeros(1, np.int64), np.zeros(count, np.int64)
    for column in columns:
        if (column != column[0]).any():
            combined = keys * (int(column.max()) + 1) + column
            _, examples, keys = np.unique(combined, return_index=True, return_inverse=True)
    return examples, keys
