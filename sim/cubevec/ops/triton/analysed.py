"""All that both backends need to know of a launch, and its listing."""

from collections.abc import Iterator
from functools import lru_cache
from math import prod
from pathlib import Path

import numpy as np

from cubevec.errors import InputError, errors_from
from cubevec.ops.triton.case import TritonLaunch
from cubevec.ops.triton.footprints import SECTOR_BYTES, SKIPPED, Footprint, Tour, footprint_of
from cubevec.ops.triton.ir import ACCESSES, DOTS, LOADS, IrBranch, IrLoop, IrOp, IrScope, IrValue, product_of
from cubevec.ops.triton.knowledge import buffers_of, controls_of, is_ticket, placing_values, slice_of
from cubevec.ops.triton.parser import parse
from cubevec.ops.triton.visits import Evaluator
from cubevec.program.listing import ListedLine, Listing

REARRANGING = ("tt.splat", "tt.expand_dims", "tt.broadcast", "tt.trans", "tt.reshape", "tt.join", "tt.split")

_MOST_STRAY_SHARE = 0.5  # a block at an edge may start past its tensor


class Analysed:
    """The kernel's scopes, how often each runs, and where each access lies."""

    def __init__(self, launch: TritonLaunch) -> None:
        self.launch, self.parsed = launch, parse(launch.kernel.ir)
        self.body = self.parsed.body
        self.tour = Tour(Evaluator(self.body, launch))
        self.knowledge = self.tour.evaluator.knowledge
        self.footprints: dict[IrOp, Footprint] = {}
        for op in self.body.ops():
            with errors_from(self.place(op)):
                _check_can_be_modelled(op)
                if op.name in ACCESSES and (footprint := footprint_of(op, self.tour)):
                    self._check_leads_somewhere(footprint)
                    self.footprints[op] = footprint
        self._rows = {line: at for at, line in enumerate(launch.kernel.listing)}

    def _check_leads_somewhere(self, footprint: Footprint) -> None:
        """A pointer that was loaded may lead anywhere, and nothing could then be said of its traffic."""
        if not buffers_of(footprint.op, self.launch):
            memory, origins = self.tour.evaluator.memory, footprint.origins[footprint.origins != SKIPPED]
            sizes = np.array([each.size_bytes for each in self.launch.buffers])
            offsets = memory.offsets(origins)
            if np.mean((offsets < 0) | (offsets >= sizes[memory.buffers(origins)])) > _MOST_STRAY_SHARE:
                raise InputError(
                    "its pointers lead to no tensor that still exists; build their table from data_ptr(), "
                    "and keep those tensors alive until the call"
                )

    def place(self, part: IrOp | IrScope) -> str:
        """Its file and line, for a message."""
        source = self.launch.kernel.sources.get(part.line)
        return f"{Path(source.file).name}:{source.number}" if source else self.launch.kernel.name

    def row(self, line: int) -> int:
        """Where a line of the IR comes from, as a row of the listing. What has no source counts for the `def`."""
        sources = self.launch.kernel.sources
        source = sources.get(line) or sources.get(self.body.line)
        return (
            self._rows[source]
            if source
            else next(
                (at for at, each in enumerate(self._rows) if f"def {self.launch.kernel.name}(" in each.text),
                0,
            )
        )

    def listing(self) -> Listing:
        """With what is known on any chip."""
        kernel = self.launch.kernel
        lines = [ListedLine(*line) for line in kernel.listing]
        for op in self.body.ops():
            line, visits = lines[self.row(op.line)], self.tour.total(op.scope.loop)
            if footprint := self.footprints.get(op):
                line.moved_bytes += footprint.moved_bytes
                line.work["memory"] += footprint.moved_bytes
                if footprint.runs.number > 1 and footprint.runs.size_bytes < SECTOR_BYTES:
                    line.problems[f"not coalesced: it moves runs of {footprint.runs.size_bytes} bytes"] = None
            elif op.name in DOTS:
                line.work["cube"] += visits * prod(product_of(op))
                if any(map(_is_converted, op.operands[:2])) and isinstance(op.scope.loop, IrLoop):
                    line.problems["waiting on a conversion of its operand"] = None
            elif op.results and op.name not in REARRANGING and op.results[0] not in self.knowledge.steering:
                line.work["vector"] += visits * max(each.size for each in (*op.results, *op.operands))
        facts: dict[str, object] = {"grid": list(self.launch.grid), "constants": dict(kernel.constants)}
        facts |= {"warps": kernel.warps, "stages": kernel.stages}
        bounds = (each for part in self.body.walk() if isinstance(part, IrLoop) for each in part.bounds)
        guesses = any(map(self.knowledge.is_unknown, bounds))
        return Listing(kernel.name, lines, facts, list(dict.fromkeys(self._assumptions())), guesses)

    def _assumptions(self) -> Iterator[str]:
        is_unknown = self.knowledge.is_unknown
        for part in self.body.walk():
            start = f"{self.place(part)}: "
            if isinstance(part, IrScope) and any(map(is_unknown, controls_of(part))):
                if isinstance(part, IrBranch):
                    yield start + "a condition depends on data that is not known, and is taken to hold"
                else:
                    yield (
                        start
                        + "a loop's length depends on data that is not known, and is taken to be one step"
                    )
            elif isinstance(part, IrOp) and part in self.footprints:
                values = placing_values(part)
                if any(is_unknown(each) for each in values if each.element != "i1"):
                    yield (
                        start
                        + "its addresses depend on data that is not known; the indices are taken to all differ"
                    )
                if any(is_unknown(each) for each in values if each.element == "i1"):
                    yield start + "its mask depends on data that is not known, and is taken to hide nothing"
                if is_ticket(part) and part.results[0] in self.knowledge.steering:
                    yield start + "the blocks are taken to draw from this counter in turn"


@lru_cache(maxsize=4)
def analysed(launch: TritonLaunch) -> Analysed:
    """Kept for a study that runs one launch on many chips."""
    return Analysed(launch)


def _check_can_be_modelled(op: IrOp) -> None:
    if op.name == "tt.print":
        raise InputError("printing from a kernel cannot be timed, since it waits for the host; remove it")
    if op.name.partition(".")[0] in ("ttg", "ttng"):
        raise InputError(f"{op.name} belongs to Gluon, whose kernels cannot be modelled")


def _is_converted(operand: IrValue) -> bool:
    """Whether it is computed, in the same step, from what was loaded and from no product."""
    loop = operand.op.scope.loop
    made = {
        each.op for each in slice_of([operand], lambda op: op.name not in LOADS and op.scope.loop is loop)
    }
    names = {op.name for op in made if op.scope.loop is loop}
    return bool(names & {*LOADS} and names - {*LOADS, *REARRANGING} and not names & {*DOTS, "carried"})
