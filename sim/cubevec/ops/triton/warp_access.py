"""What a load or a store costs when warps issue it, request by request."""

from collections.abc import Sequence
from math import prod
from statistics import mode

import numpy as np

from cubevec.arithmetic import WHOLE
from cubevec.hardware.core import GLOBAL_MEMORY, Warps
from cubevec.hardware.prices import THREADS_A_WARP, Price
from cubevec.ops.matmul.alignment import WIDEST_ACCESS_BYTES
from cubevec.ops.triton.ir import ATOMICS, LOADS, bytes_of, tile_of
from cubevec.ops.triton.placing import Placed
from cubevec.ops.triton.sass import COPY_ENGINE, GLOBAL_ACCESSES, MachineInstruction
from cubevec.program.streams import GroupCore


class WarpAccess:
    """`code` is the op's own instructions. The time that issuing them takes is counted among the others."""

    def __init__(
        self,
        core: GroupCore,
        spec: Warps,
        placed: Placed,
        code: Sequence[MachineInstruction],
        l1_miss_share: float,
    ) -> None:
        self._chip, self._spec, self._placed = core.launch.chip, spec, placed
        footprint, line_bytes = placed.footprint, self._chip.l2.line_bytes
        self._op, own = footprint.op, [each for each in code if each.name in GLOBAL_ACCESSES]
        self._by_copy_engine = any(each.name in COPY_ENGINE for each in code)
        self._through_l1 = not (self._by_copy_engine or any("BYPASS" in each.opcode for each in own))
        self.miss_share = l1_miss_share if self._through_l1 and self._op.name in LOADS else 1
        self._thread_bytes = mode(each.thread_bytes for each in own) if own else WIDEST_ACCESS_BYTES
        self._asked_bytes = prod(footprint.extents) * bytes_of(tile_of(self._op)[1])
        lanes = np.zeros(0) if footprint.lane_addresses is None else footprint.lane_addresses
        self._requests = self._asked_bytes / (len(lanes) or THREADS_A_WARP) / self._thread_bytes
        self._lines_a_request = len(np.unique(lanes // line_bytes))
        self._sectors_a_request = len(np.unique(lanes // self._chip.l2.sector_bytes))
        self._request_bytes = len(np.unique(lanes)) * self._thread_bytes
        registers, shared = core.spec.buffer_for("vector"), core.spec.buffer_for("staging")
        if self._op.name in LOADS:
            self.path = core.path(GLOBAL_MEMORY, registers if self._through_l1 else shared)
        else:
            rate = {"bytes_per_cycle": spec.store_bytes_per_cycle}
            self.path = core.path(registers, GLOBAL_MEMORY).model_copy(update=rate)

    def problem(self, warps: int) -> str | None:
        """Why it takes more requests or sectors than its bytes need."""
        if self._wastes_sectors and self._sectors_a_request > 1:
            return (
                f"a warp's request for {self._request_bytes} bytes touches {self._sectors_a_request} sectors"
            )
        each_thread = self._asked_bytes / (warps * THREADS_A_WARP)
        if 4 * self._thread_bytes <= min(WIDEST_ACCESS_BYTES, each_thread, self._placed.cols):
            return f"each thread moves only {self._thread_bytes} bytes at a time"
        return None

    def price(self, plain: Price, overlap_cycles: float) -> Price:
        """From that of a plain copy. The warps have `overlap_cycles` of work to do as a load's parts arrive."""
        price = plain | {"issue_ps": 1}
        if self._op.name not in LOADS:
            price |= self._store_price(plain)
        elif self._through_l1:
            price |= self._l1_price(plain, overlap_cycles)
        price["useful_ps"], price["padding_ps"] = min(price["useful_ps"], price["hold_ps"]), 0
        return price | {"outside_l2_ps": -price["l2_ps"]}  # what a mask hides costs L2 nothing

    @property
    def _wastes_sectors(self) -> bool:
        return 2 * self._request_bytes <= self._sectors_a_request * self._chip.l2.sector_bytes

    def _l1_price(self, plain: Price, overlap_cycles: float) -> Price:
        chip, spec, missed = self._chip, self._spec, self.miss_share
        missing_ps = max(plain["hold_ps"], self._requests * spec.miss_request_cycles * chip.cycle_ps) * missed
        hold_ps = max(
            1, missing_ps, self._requests * self._lines_a_request / spec.lines_per_cycle * chip.cycle_ps
        )
        hit_saves_ps = max(0, chip.l2.latency_ns * 1e3 - spec.shared_latency_cycles * chip.cycle_ps)
        sooner_ns = min(spec.miss_sooner_ns, max(0, chip.hbm.latency_ns - chip.l2.latency_ns))
        saved_ps = hit_saves_ps * (1 - missed) + min(hold_ps, overlap_cycles * chip.cycle_ps)
        return {
            "hold_ps": round(hold_ps),
            "latency_ps": plain["latency_ps"] - round(saved_ps),
            "sooner_ps": round(sooner_ns * 1e3),
        } | {key: round(plain[key] * missed) for key in ("l2_ps", "same_line_l2_ps")}

    def _store_price(self, plain: Price) -> Price:
        """L1 gathers no stores, so each line of each request goes to L2 by itself."""
        chip, spec, l2 = self._chip, self._spec, self._chip.l2
        packets = self._requests * self._lines_a_request
        l2_ps = max(
            plain["l2_ps"], packets * l2.least_request_bytes * l2.write_cost * 1e3 / l2.bandwidth_gb_s
        )
        hold_ps = round(max(plain["hold_ps"], packets * chip.cycle_ps))
        price = {"hold_ps": hold_ps, "issue_ps": 1 if self._by_copy_engine else hold_ps}
        if self._op.name in ATOMICS:
            l2_ps, price["fill_share"] = l2_ps * spec.atomic_cost, WHOLE
        else:  # nothing waits for it, and the kernel's fixed cost has its way to L2
            price["latency_ps"] = -round(l2.latency_ns * 1e3)
        if self._placed.rows > 1 and self._placed.cols < l2.sector_bytes:
            price |= {
                "fill_share": WHOLE,
                "hbm_ps_per_mib": round(plain["hbm_ps_per_mib"] * spec.partial_store_cost),
            }
        return price | {"l2_ps": round(l2_ps), "same_line_l2_ps": round(l2_ps)}
