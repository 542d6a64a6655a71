"""Blocks of queries. The heads that share a key head are rows of one matrix, token by token."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.hardware.schedule import Schedule
from cubevec.ops.attention.case import AttentionCase
from cubevec.ops.attention.defaults import dealt_blocks
from cubevec.ops.attention.spans import Range, Spans, visible_scores
from cubevec.ops.attention.units import Tiling
from cubevec.program.format import Integers
from cubevec.program.launch import LaunchBuilder, check_block_count

_SPREAD = (5**0.5 - 1) / 2  # its multiples fall evenly over the unit interval


class QueryBlocks(NamedTuple):
    """Each block's rows of Q, its matrix of keys, its part of those, and its steps."""

    rows: Integers
    row: Integers
    matrix: Integers
    part: Integers
    spans: Spans
    masked_useful_share: float

    def dealt(self, launch: LaunchBuilder, schedule: Schedule) -> Iterator[SimpleNamespace]:
        """The launch's bodies."""
        fields = {"row": self.row, "matrix": self.matrix, "part": self.part}
        return dealt_blocks(launch, schedule, self.rows, fields, self.spans)


class Queries:
    """With `top_k`, each token has keys of its own, and so blocks of its own."""

    def __init__(self, case: AttentionCase, top_k: int | None = None) -> None:
        self.case, self.top_k = case, top_k if top_k and top_k < case.keys else None
        self.group, self.matrices = case.heads // case.key_heads, case.batch * case.key_heads
        self.rows = case.q_len * self.group
        """Of one matrix."""
        self.rows_sharing_keys = self.group if self.top_k else self.rows

    def blocks(self, tiling: Tiling, parts: int = 1) -> QueryBlocks:
        """In schedule order: matrix by matrix, the last queries first, since those see most."""
        case, sharing = self.case, self.rows_sharing_keys
        runs, tiles_a_run = self.rows // sharing, ceil_div(sharing, tiling.rows)
        check_block_count(self.matrices * runs * tiles_a_run * parts)
        run, tile = np.divmod(np.arange(runs * tiles_a_run)[::-1], tiles_a_run)
        row, rows = run * sharing + tile * tiling.rows, np.minimum(tiling.rows, sharing - tile * tiling.rows)
        spans = Spans.of(self._seen(row, tiling.cols), self._seen(row + rows - 1, tiling.cols), tiling.cols)
        causal = case.masked or self.top_k is not None
        useful = self.group * visible_scores(case.q_len, case.keys, causal, self.top_k or case.window)
        matrix, part, tile = np.indices((self.matrices, parts, len(row))).reshape(3, -1)
        return QueryBlocks(
            rows[tile],
            matrix * self.rows + row[tile],
            matrix,
            part,
            spans.part(tile, part, parts),
            spans.masked_useful_share(rows, tiling.cols, useful),
        )

    def _seen(self, row: Integers, step: int) -> Range:
        case = self.case
        end = row // self.group + case.keys - case.q_len + 1
        if self.top_k:  # which tokens were chosen is not known: a run of them, elsewhere for each query
            first = (np.maximum(0, end - self.top_k) * (end * _SPREAD % 1)).astype(np.int64) // step * step
            return first, np.minimum(end, first + self.top_k)
        if not case.masked:
            return np.zeros_like(row), np.full_like(row, case.keys)
        return np.maximum(0, end - (case.window or case.keys)), end
