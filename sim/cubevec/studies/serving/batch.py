"""Continuous batching: which sequences a step works on, within its tokens and its share of the cache."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from cubevec.hardware.software import Server
from cubevec.importers.tables.requests import Request
from cubevec.studies.serving.cache import PagedCache
from cubevec.studies.serving.steps import Chunk

_LENGTH, _LEFT, _SHARED = range(3)
_ROUNDING = 1e-6


@dataclass(eq=False)
class ServedRequest:
    """A request on its way."""

    request: Request
    sent_us: float
    computed: int
    """The tokens whose keys and values are at hand."""
    generated: int = 0
    first_token_us: float = 0
    end_us: float = 0

    @property
    def known(self) -> int:
        """The tokens that must be computed before it can decode. The latest is the next step's input."""
        return self.request.input_len + max(0, self.generated - 1)

    @property
    def shared(self) -> int:
        """Those of a prefix that it shares, which take no room of their own."""
        return self.request.cached_len or 0


class Batch:
    """The sequences that take their steps together. A pipeline keeps one batch in each stage."""

    def __init__(
        self, server: Server, cache: PagedCache, room_bytes: float, decodes: bool, gain: float
    ) -> None:
        """`gain` is the tokens that a decode step gives a sequence."""
        self.room_bytes, self.preemptions = room_bytes, 0
        self.waiting: deque[ServedRequest] = deque()
        self.chunks: list[Chunk] = []
        """Of the next step, which also decodes `decoding` sequences."""
        self.decoding = 0
        self._server, self._cache, self._decodes, self._gain = server, cache, decodes, gain
        self._reading: list[ServedRequest] = []
        self._running: list[ServedRequest] = []
        self._table = np.zeros((3, 0))

    def __len__(self) -> int:
        return len(self.waiting) + len(self._reading) + len(self._running)

    @property
    def active(self) -> int:
        """The sequences that hold some of the cache."""
        return len(self._reading) + len(self._running)

    def plan(self, tokens_a_sequence: int) -> None:
        """Choose the next step's work. The latest sequence gives way if the cache cannot grow."""
        while self._running and self.active > 1 and self.used_bytes(1) > self.room_bytes:
            self._preempt()
        mixes = self._server.mixes_prefill
        budget = max(1, self._server.max_step_tokens - len(self._running) * tokens_a_sequence * mixes)
        self.chunks = []
        while budget and (len(self.chunks) < len(self._reading) or self._start_next()):
            if len(self.chunks) < len(self._reading):
                sequence = self._reading[len(self.chunks)]
                self.chunks.append((min(budget, sequence.known - sequence.computed), sequence.computed))
                budget -= self.chunks[-1][0]
        self.decoding = len(self._running) if mixes or not self.chunks else 0

    def steps_alike(self, most: int) -> int:
        """How often the planned step can repeat before a sequence ends or the cache is full."""
        if self.chunks:
            return 1
        steps = min(most, ceil(self._table[_LEFT].min() / self._gain - _ROUNDING)) if self.decoding else most
        while steps > 1 and self.used_bytes(steps) > self.room_bytes:
            steps //= 2
        return steps

    def mean_kv_len(self, steps: int) -> float:
        """Of the sequences that decode, halfway through so many steps."""
        return (
            float(self._table[_LENGTH].sum()) / self.decoding + self._gain * (steps + 1) / 2
            if self.decoding
            else 0
        )

    def used_bytes(self, steps: float = 0, output_share: float = 0) -> float:
        """After so many more steps, or with that share of every output."""
        lengths, left, shared = self._table
        own = lengths - shared + np.maximum(np.minimum(left, steps * self._gain), left * output_share)
        if self._reading:
            own = np.append(own, [self._own_tokens(each, output_share) for each in self._reading])
        return self._cache.bytes_of(own)

    def advance(self, steps: int, now_us: float) -> Iterator[ServedRequest]:
        """The planned step has been taken so often. Yields the sequences that leave."""
        if self.decoding:
            self._table[_LENGTH] += steps * self._gain
            self._table[_LEFT] -= steps * self._gain
            if (ended := self._table[_LEFT] <= _ROUNDING).any():
                leaving = [self._running.pop(at) for at in np.flatnonzero(ended)[::-1]]
                self._table = self._table[:, ~ended]
                for sequence in reversed(leaving):
                    sequence.generated = sequence.request.output_len
                    yield sequence
        for sequence, (new, _) in zip(list(self._reading), self.chunks, strict=False):
            sequence.computed += new
            if sequence.computed == sequence.known:
                self._reading.remove(sequence)
                if not sequence.generated:
                    sequence.generated, sequence.first_token_us = 1, now_us
                if self._decodes and sequence.generated < sequence.request.output_len:
                    self._run(sequence)
                else:
                    yield sequence

    def _own_tokens(self, sequence: ServedRequest, output_share: float) -> float:
        left = sequence.request.output_len - sequence.generated if self._decodes else 0
        return sequence.known - sequence.shared + min(left, self._gain + left * output_share)

    def _start_next(self) -> bool:
        if not self.waiting or self.active >= self._server.max_sequences:
            return False
        sequence, share = self.waiting[0], self._server.reserved_output_share
        needed_bytes = self._cache.bytes_of(self._own_tokens(sequence, share))
        if self.active and self.used_bytes(1, share) + needed_bytes > self.room_bytes:
            return False
        self.waiting.popleft()
        if sequence.computed == sequence.known:  # its prompt was read on another pool
            self._run(sequence)
        else:
            self._reading.append(sequence)
        return True

    def _run(self, sequence: ServedRequest) -> None:
        column = [[sequence.known], [sequence.request.output_len - sequence.generated], [sequence.shared]]
        self._running.append(sequence)
        self._table = np.concatenate((self._table, column), axis=1)

    def _preempt(self) -> None:
        """It keeps its tokens, and will compute their keys and values again."""
        if self._reading:
            sequence = self._reading.pop()
        else:
            sequence = self._running.pop()
            sequence.generated = sequence.request.output_len - ceil(self._table[_LEFT, -1] - _ROUNDING)
            self._table = self._table[:, :-1]
        sequence.computed = sequence.shared
        self.waiting.appendleft(sequence)
        self.preemptions += 1
