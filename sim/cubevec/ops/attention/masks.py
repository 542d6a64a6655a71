"""Which steps each block takes under a mask, and which of them the mask cuts through."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.ops.attention.case import AttentionCase
from cubevec.program.format import Integers
from cubevec.tile.language import TileKernel
from cubevec.tile.spans import Span
from cubevec.tile.statements import Leg

Range = tuple[Integers, Integers]
"""For each block: the first column of scores that a row sees, and the one after its last."""


class StepRuns(NamedTuple):
    """From `first_step` on, each block takes `entering` masked steps, `clear` ones, then `leaving` masked ones."""

    first_step: Integers
    entering: Integers
    clear: Integers
    leaving: Integers

    @staticmethod
    def of(top: Range, bottom: Range, step: int) -> "StepRuns":
        """From what each block's top and bottom rows see."""
        first = top[0] // step
        end = np.maximum(first, ceil_div(bottom[1], step))
        first_clear = np.minimum(ceil_div(bottom[0], step), end)
        end_clear = np.maximum(top[1] // step, first_clear)
        return StepRuns(first, first_clear - first, end_clear - first_clear, end - end_clear)

    @property
    def steps(self) -> Integers:
        """All that each block takes."""
        return self.entering + self.clear + self.leaving

    def at(self, blocks: Integers) -> "StepRuns":
        """Those of some blocks, which may repeat."""
        return StepRuns(*(values[blocks] for values in self))

    def part(self, block: Integers, part: Integers, parts: int) -> "StepRuns":
        """For each pair of `block` and `part`: that one of the block's `parts` even shares."""
        first, entering, clear, _ = self.at(block)
        start, end = self.steps[block] * part // parts, self.steps[block] * (part + 1) // parts
        first_clear = np.clip(entering, start, end)
        end_clear = np.clip(entering + clear, start, end)
        return StepRuns(first + start, first_clear - start, end_clear - first_clear, end - end_clear)

    def masked_useful_share(self, rows: Integers, step: int, useful_scores: int) -> float:
        """The mean share of a masked step's scores that count."""
        masked = float((self.entering + self.leaving) @ rows.astype(float)) * step
        return (useful_scores - float(self.clear @ rows.astype(float)) * step) / masked if masked else 1.0

    def walk(
        self, t: TileKernel, block: SimpleNamespace, step: int, masked_useful_share: float
    ) -> Iterator[Span]:
        """The running block's loop. A kind of step that no block takes is left out."""
        kinds = [kind for kind in ("entering", "clear", "leaving") if getattr(self, kind).any()]
        shares = [None if kind == "clear" else masked_useful_share for kind in kinds]
        return t.walk(
            block.first_step,
            [Leg(getattr(block, kind), share) for kind, share in zip(kinds, shares, strict=True)],
            step,
        )


def is_visible(case: AttentionCase, query: Any, key: Any) -> Any:
    """Whether a query sees a key, and neither is past the end. It takes arrays."""
    behind = query + case.keys - case.q_len - key
    unmasked = (behind >= 0) & (behind < (case.window or case.keys)) if case.masked else True
    return unmasked & (query < case.q_len) & (key < case.keys)


def visible_scores(queries: int, keys: int, causal: bool, window: int | None) -> int:
    """How many pairs of a query and a key the mask leaves, for one head."""

    def of_first(tokens: int) -> int:
        growing = min(tokens, window or tokens)
        return growing * (growing + 1) // 2 + (tokens - growing) * growing

    return of_first(keys) - of_first(keys - queries) if causal else queries * keys
