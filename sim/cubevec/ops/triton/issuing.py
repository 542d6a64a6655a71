"""How long a group of warps takes over a stretch of machine code, and how busy that keeps each unit of its core."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from math import prod

from cubevec.arithmetic import ceil_div
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import Warps
from cubevec.hardware.prices import THREADS_A_WARP
from cubevec.ops.triton.sass import GLOBAL_ACCESSES, MachineInstruction

_UNITS = {
    "float": "FADD FMUL FFMA",
    "multiplier": "IMAD IDP",  # half of the float lanes
    "half": "HADD2 HMUL2 HFMA2",
    "double": "DADD DMUL DFMA DSETP",
    "special": "MUFU F2F F2I I2F FRND POPC FLO BREV",
    "integer": "IADD3 IADD VIADD LOP3 PLOP3 SHF LEA SEL FSEL ISETP FSETP FSET FMNMX FMNMX3 IMNMX "
    "VIMNMX VIMNMX3 VIADDMNMX "
    "IABS MOV PRMT SGXT BMSK F2FP I2FP F2IP P2R R2P CS2R HSETP2 HSET2 HMNMX2",
    "port": f"LDS STS LDSM STSM SHFL ATOMS LDL STL REDUX {' '.join(GLOBAL_ACCESSES)}",
    "cube": "HMMA IMMA QMMA OMMA DMMA",
}
_UNIT_OF = {name: unit for unit, names in _UNITS.items() for name in names.split()}
_ELEMENT_OF_LETTER = {"H": "bf16", "I": "int8", "Q": "fp8_e4m3", "O": "fp4_e2m1", "D": "fp32"}
_HALF_RATE = re.compile(r"IMAD\.(WIDE|HI)|F2FP\.SATFINITE|HADD2\.F32")  # by benchmarks/gpu/warp_units.cu
_PORT_BYTES, _SCOREBOARDS = 128, 6
_QUEUED = {"port": 8, "special": 2}  # assumed: how many instructions a warp can be ahead of a unit
_FROM_L2 = ("LDG", "ATOMG", "ATOM", "LD")


@dataclass
class Stretch:
    """Instructions between two events."""

    cycles_by_line: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """How long the warps take if nothing else runs on the core."""
    busy_cycles: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """By unit, as a share of the whole core's; `issue` is the schedulers."""
    waiting_cycles: float = 0
    """The part of its time that goes to barriers and fences."""
    spilled_bytes: float = 0

    @property
    def cycles(self) -> float:
        """Of all its lines."""
        return sum(self.cycles_by_line.values())

    def add(self, other: "Stretch", share: float) -> None:
        """Append a share of another's instructions."""
        for line, cycles in other.cycles_by_line.items():
            self.cycles_by_line[line] += cycles * share
        for unit, cycles in other.busy_cycles.items():
            self.busy_cycles[unit] += cycles * share
        self.waiting_cycles += other.waiting_cycles * share
        self.spilled_bytes += other.spilled_bytes * share


def product_shape(instruction: MachineInstruction) -> tuple[int, int, int] | None:
    """The m, n and k of a cube instruction, if its opcode says."""
    found = re.search(r"\.(\d+)x(\d+)x(\d+)|\.(16|8)(8)(\d+)\b", instruction.opcode)
    if not found:
        return None
    m, n, k = map(int, filter(None, found.groups()))
    return m, n, k


def cube_cycles(chip: Chip, instruction: MachineInstruction, macs: float) -> float:
    """For so many of that instruction's multiplications, on the whole cube."""
    letter, rates = instruction.name.removeprefix("UTC")[0], chip.cube_unit.macs_per_cycle
    element = "tf32" if "TF32" in instruction.opcode else _ELEMENT_OF_LETTER.get(letter, "bf16")
    return macs / rates.get(element, max(rates.values()))


class Issuer:
    """Follows one warp on each scheduler. A group's further warps fill those warps' gaps, or queue behind them."""

    def __init__(self, chip: Chip, spec: Warps, warps: int, groups: int, spills_miss: bool) -> None:
        self._chip, self._spec, self._warps, self._spills_miss = chip, spec, warps // groups, spills_miss
        self._barrier_cycles = spec.barrier_cycles + spec.barrier_warp_cycles * warps
        self._turns = ceil_div(self._warps, spec.schedulers)
        self._now = 0.0
        self._free_at: dict[str, float] = defaultdict(float)
        self._boards = [0.0] * _SCOREBOARDS
        self._l2_cycles = chip.l2.latency_ns * 1e3 / chip.cycle_ps
        self._stretch = Stretch()

    def cut(self) -> Stretch:
        """What has run since the last cut."""
        stretch, self._stretch = self._stretch, Stretch()
        if stretch.cycles_by_line and self._turns > 1:
            alone, busiest = stretch.cycles, max(stretch.busy_cycles.values())
            least, most = max(alone, busiest), alone + busiest * (1 - 1 / self._turns)
            cycles = least + self._spec.lockstep_share * max(0, most - least)
            for line in stretch.cycles_by_line:
                stretch.cycles_by_line[line] *= cycles / alone
        return stretch

    def run(self, instruction: MachineInstruction, simulated: bool = False) -> None:
        """A load that is `simulated` gets its latency from the memory system, and none here."""
        unit, stretch = _UNIT_OF.get(instruction.name, "issue"), self._stretch
        awaited = (ready for at, ready in enumerate(self._boards) if instruction.waits >> at & 1)
        held = self._held_cycles(instruction, unit)
        start = max(self._now, self._free_at[unit] - _QUEUED.get(unit, 0) * held, *awaited)
        done = self._free_at[unit] = max(start, self._free_at[unit]) + held
        if instruction.writes is not None:
            latency = 0 if simulated else self._latency_cycles(instruction, unit)
            self._boards[instruction.writes] = max(self._boards[instruction.writes], done + latency)
        if instruction.reads is not None:
            self._boards[instruction.reads] = max(self._boards[instruction.reads], done)
        end = start + max(instruction.stall_cycles, 1)
        if waiting := self._waiting_cycles(instruction):
            end = max(end, self._free_at["port"]) + waiting
            stretch.waiting_cycles += waiting
        share = self._warps / self._spec.schedulers
        stretch.busy_cycles["issue"] += share
        stretch.busy_cycles[unit] += held * (self._turns if unit == "port" else share)
        if instruction.name == "STL" or (
            instruction.name == "LDL" and self._spills_miss
        ):  # L1 writes through
            stretch.spilled_bytes += instruction.thread_bytes * THREADS_A_WARP * self._warps
        stretch.cycles_by_line[instruction.line] += end - self._now
        self._now = end

    def _held_cycles(self, instruction: MachineInstruction, unit: str) -> float:
        """Each scheduler has its own part of every unit but the port."""
        spec, cube = self._spec, self._chip.cube_unit
        if unit == "port":
            conflicts = spec.port_crowding if instruction.name in ("LDS", "STS") else 1
            passes = max(1, instruction.thread_bytes * THREADS_A_WARP / _PORT_BYTES)
            return self._warps / self._turns * passes * conflicts
        if unit == "cube":
            speed = cube.by_warps.speed if cube.by_warps and cube.asynchronous else 1
            macs = prod(product_shape(instruction) or (16, 8, 16))
            return spec.schedulers * cube_cycles(self._chip, instruction, macs) / speed
        if unit == "issue":
            return 0
        lanes = next((each for kind, each in spec.lanes.items() if kind == unit), spec.lanes["float"] / 2)
        return (2 if _HALF_RATE.match(instruction.opcode) else 1) * spec.schedulers * THREADS_A_WARP / lanes

    def _latency_cycles(self, instruction: MachineInstruction, unit: str) -> float:
        if instruction.name in _FROM_L2 or (instruction.name == "LDL" and self._spills_miss):
            return self._l2_cycles
        return self._spec.shared_latency_cycles if unit == "port" else self._spec.special_latency_cycles

    def _waiting_cycles(self, instruction: MachineInstruction) -> float:
        if instruction.name == "MEMBAR" and ".CTA" not in instruction.opcode:
            return self._l2_cycles
        if instruction.name == "BAR":
            return self._barrier_cycles
        return self._spec.fence_cycles if instruction.name == "FENCE" else 0
