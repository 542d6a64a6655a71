"""Blocks of queries. The heads that share a key head are rows of one matrix, token by token."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import GOLDEN_SHARE, ceil_div
from cubevec.ops.attention.case import AttentionCase
from cubevec.ops.attention.masks import Range, StepRuns, visible_scores
from cubevec.ops.attention.schedule import AttentionSchedule
from cubevec.program.blocks import check_block_count
from cubevec.program.format import Integers
from cubevec.tile.language import TileKernel
from cubevec.tile.spans import Span


class QueryBlocks(NamedTuple):
    """Each block's rows of Q, its matrix of keys, its part of those, and its steps."""

    rows: Integers
    row: Integers
    matrix: Integers
    part: Integers
    runs: StepRuns
    masked_useful_share: float

    def dealt(
        self, t: TileKernel, s: AttentionSchedule
    ) -> Iterator[tuple[SimpleNamespace, Span, Iterator[Span]]]:
        """The running block, its rows, and its loop over the keys."""
        fields = {"row": self.row, "matrix": self.matrix, "part": self.part}
        for block in t.listed_blocks(s.dealt(self.rows, fields, self.runs, t.only_fit)):
            yield (
                block,
                Span(s.rows, block.row, block.rows),
                self.runs.walk(t, block, s.cols, self.masked_useful_share),
            )


class Queries:
    """With `top_k`, each token has keys of its own, and so blocks of its own."""

    def __init__(self, case: AttentionCase, top_k: int | None = None) -> None:
        self.case, self.top_k = case, top_k if top_k and top_k < case.keys else None
        self.group, self.matrices = case.heads // case.key_heads, case.batch * case.key_heads
        self.rows = case.q_len * self.group
        """Of one matrix."""
        self.rows_sharing_keys = self.group if self.top_k else self.rows

    def blocks(self, s: AttentionSchedule) -> QueryBlocks:
        """In schedule order: matrix by matrix, the last queries first, since those see most."""
        case, sharing, parts = self.case, self.rows_sharing_keys, s.split_k or 1
        runs, tiles_a_run = self.rows // sharing, ceil_div(sharing, s.rows)
        check_block_count(self.matrices * runs * tiles_a_run * parts)
        run, tile = np.divmod(np.arange(runs * tiles_a_run)[::-1], tiles_a_run)
        row, rows = run * sharing + tile * s.rows, np.minimum(s.rows, sharing - tile * s.rows)
        steps = StepRuns.of(self._seen(row, s.cols), self._seen(row + rows - 1, s.cols), s.cols)
        causal = case.masked or self.top_k is not None
        useful = self.group * visible_scores(case.q_len, case.keys, causal, self.top_k or case.window)
        matrix, part, tile = np.indices((self.matrices, parts, len(row))).reshape(3, -1)
        return QueryBlocks(
            rows[tile],
            matrix * self.rows + row[tile],
            matrix,
            part,
            steps.part(tile, part, parts),
            steps.masked_useful_share(rows, s.cols, useful),
        )

    def _seen(self, row: Integers, step: int) -> Range:
        case = self.case
        end = row // self.group + case.keys - case.q_len + 1
        if self.top_k:  # which tokens were chosen is not known: a run of them, elsewhere for each query
            first = (
                (np.maximum(0, end - self.top_k) * (end * GOLDEN_SHARE % 1)).astype(np.int64) // step * step
            )
            return first, np.minimum(end, first + self.top_k)
        if not case.masked:
            return np.zeros_like(row), np.full_like(row, case.keys)
        return np.maximum(0, end - (case.window or case.keys)), end
