"""A program or a trace as a workload, and what its result says beyond any other's."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cubevec.analysis.bound import bound_of
from cubevec.analysis.likeness import Likeness
from cubevec.analysis.result import RunReport
from cubevec.analysis.trust import TimeRange, Trust, trust_in
from cubevec.analysis.verdict import verdict
from cubevec.arithmetic import GIB
from cubevec.graph.calls import Choices, GraphCall
from cubevec.graph.program.fusion import fusion_saves_us
from cubevec.graph.program.result import ProgramResult
from cubevec.graph.result import GraphResult
from cubevec.graph.workload import MOST_UNKNOWN_SHARE, UNKNOWN_RATIOS, Runs, Workload, summed
from cubevec.ops.library import author_of

_SUMMED = ("flops", "hbm_read_bytes", "hbm_write_bytes")
_HOST_US_A_LAUNCH = 8  # assumed: eager PyTorch and Triton take from 5 to 20


@dataclass(frozen=True, kw_only=True)
class ProgramWorkload(Workload):
    """One block of ops, in the order in which they were called."""

    peak_bytes: int | None
    assumptions: tuple[str, ...]
    unmodelled: tuple[str, ...]

    def result(self, runs: Runs) -> ProgramResult:
        """What any graph's result says, with each Triton kernel by line and what eager mode costs."""
        figures, counts, (calls,) = self._figures(runs), self.counts(runs), self.calls(runs)
        called = [(runs[call.key], count) for call, count in counts.items()]
        measured: dict[tuple[str, str], float] = defaultdict(float)
        for call in calls:
            if (measured_us := call.nodes[0].measured_us) is not None:
                measured[call.name, call.key] += measured_us
        totals: dict[str, Any] = {
            key: sum(getattr(run, key) * count for run, count in called) for key in _SUMMED
        }
        ops = (
            replace(op, measured_us=round(measured[call.name, call.key], 3) if measured else None)
            for op, call in zip(figures["ops"], counts, strict=True)
        )
        kernels = {call.key: kernel for call in self.costliest(runs) if (kernel := runs[call.key].kernel)}
        of_kernels = (each for kernel in kernels.values() for each in kernel.assumptions)
        launches = sum(len(run.stages) * count for run, count in called)
        figures |= {"ops": tuple(sorted(ops, key=lambda op: -op.total_us)), "peak_bytes": self.peak_bytes}
        return ProgramResult(
            **figures,
            verdict=verdict([GraphResult(**figures)]),
            **totals,
            kernels=tuple(kernels.values()),
            assumptions=tuple(dict.fromkeys((*self.assumptions, *of_kernels))),
            unmodelled=self.unmodelled,
            warnings=self.warnings(runs),
            launches=launches,
            host_us=launches * _HOST_US_A_LAUNCH,
            fusion_saves_us=fusion_saves_us(calls, lambda call: runs[call.key].time_us),
            measured_us=round(sum(measured.values()), 3) if measured else None,
        )

    def warnings(self, runs: Runs) -> tuple[str, ...]:
        """Those of its result."""
        found = list(self.caveats)
        if self.unmodelled:
            found.append(
                f"These ops have no model, and are priced by their bytes alone: {', '.join(self.unmodelled)}."
            )
        if (needed_gib := (self.peak_bytes or 0) / GIB) > (available_gib := self.chip.hbm.available_gib):
            found.append(
                f"This does not fit: it needs {needed_gib:,.1f} GiB, and {self.chip.name} leaves {available_gib:,.1f}."
            )
        return tuple(found)

    def autotuned(self) -> list[list[GraphCall]]:
        """For each autotuned launch: a call for each of its configs."""
        (parts,) = self._calls[0]
        return [
            [call for (call,) in part if isinstance(call, GraphCall)]
            for part in parts
            if isinstance(part, Choices)
        ]

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """Those of the library's kernels that it calls."""
        kernels = (author_of(job.case, self.chip).kernel for job in self.jobs.values())
        return tuple(dict.fromkeys(kernel.caveat for kernel in kernels if kernel and kernel.caveat))

    def _trust(self, runs: Runs) -> Trust:
        """That of the Triton kernel which takes most of the time, or else that of whole programs."""
        counts = self.counts(runs)
        path_us = summed((runs[call.key].critical_path_us, count) for call, count in counts.items())
        kernels_us = sum(
            runs[call.key].time_us * count for call, count in counts.items() if runs[call.key].kernel
        )
        if 2 * kernels_us > (time_us := sum(path_us.values())):
            trust = next(runs[call.key].trust for call in self.costliest(runs) if runs[call.key].kernel)
            assert trust
            return trust
        trust = trust_in(self.chip, Likeness("a PyTorch program", bound_of(path_us), time_us))
        if self.caveats:
            unlike = "it calls a kernel whose time cannot be foreseen"
            return replace(trust, level="not validated", unlike=unlike, measured_on=None, ratios=None)
        if self.unmodelled:
            return replace(trust, level="not validated", unlike="some of its ops have no model")
        return trust

    def _range_us(
        self, trust: Trust, called: list[tuple[RunReport, int]], time_us: float
    ) -> TimeRange | None:
        """An op without a model widens it."""
        if self.caveats:
            return None
        unknown_us = sum(run.time_us * count for run, count in called if run.case.get("purpose") == "unknown")
        if (known := trust.range_around(time_us - unknown_us)) is None:
            return super()._range_us(trust, called, time_us)
        low, high = (
            round(end + unknown_us * ratio, 6) for end, ratio in zip(known, UNKNOWN_RATIOS, strict=True)
        )
        return (low, high) if unknown_us <= MOST_UNKNOWN_SHARE * time_us else None

    def written_out(self) -> dict[str, Any]:
        """A function is named as on a command line."""
        return super().written_out() | {
            key: str(self.settings[key]) for key in self.settings.keys() & {"python_function"}
        }
