"""The KV cache of one group of chips: how much room it has, and how much sequences take of it."""

import numpy as np
from numpy.typing import NDArray

from cubevec.arithmetic import ceil_div
from cubevec.graph.model.description import Model
from cubevec.hardware.chip import Chip
from cubevec.hardware.software import Server
from cubevec.reading.limits import MAX_CONTEXT

_LIVE_STATES = 16  # a step's workspace, in hidden states: about an MLP's inputs and results


class PagedCache:
    """Sizes are those on one chip. A pipeline's stage holds its layers' part of every sequence."""

    def __init__(self, part: Model, pp: int, server: Server, chip: Chip) -> None:
        stage_share = ceil_div(len(part.layers), pp) / len(part.layers)
        self.weight_bytes = round(part.weight_bytes * stage_share)
        self.workspace_bytes = _LIVE_STATES * part.dtype.stored_bytes(server.max_step_tokens, part.hidden)
        self.granted_bytes = round(server.memory_share * chip.hbm.usable_bytes)
        self.capacity_bytes = self.granted_bytes - self.weight_bytes - self.workspace_bytes
        self._page_tokens = server.page_tokens
        # Windows and states make it piecewise linear.
        self._lengths = np.array([0, *(2**power for power in range(MAX_CONTEXT.bit_length() + 1))], float)
        self._sizes_bytes = np.array(
            [0, *(part.kv_cache_bytes(int(each)) * stage_share for each in self._lengths[1:])]
        )

    def bytes_of(self, tokens: NDArray[np.float64] | float) -> float:
        """For sequences of these lengths, in whole pages."""
        paged = np.ceil(np.divide(tokens, self._page_tokens)) * self._page_tokens
        return float(np.interp(paged, self._lengths, self._sizes_bytes).sum())
