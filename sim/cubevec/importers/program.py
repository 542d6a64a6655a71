"""From the calls of a user's function, or of a profiler trace, to a workload."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cubevec.analysis.words import settings_text
from cubevec.errors import BufferOverflowError, InputError, UnknownKeyError, errors_from, missing_extra
from cubevec.graph.graph import Block, FastestOf, Graph, GraphTensor, Node
from cubevec.graph.program.workload import ProgramWorkload
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.importers.case_file import FUNCTION_KEY, TRACE_KEY
from cubevec.importers.python.function import Function
from cubevec.importers.pytorch.calls import Operand, Recording, Storage, TorchCall, TritonCall
from cubevec.importers.pytorch.rules import steps_of
from cubevec.importers.pytorch.steps import KernelStep, by_bytes
from cubevec.importers.pytorch.trace import read_trace
from cubevec.ops.case import Case
from cubevec.ops.catalog import lower
from cubevec.ops.settings import chip_settings, resolve_case, resolve_chip
from cubevec.ops.triton.case import TritonCase

_RECENT_RESULTS = 4
_LEAST_LONG_PROGRAM, _LEAST_EVICTED_SHARE = 8, 0.125
_KEPT_RECORDINGS = 512
_recordings: dict[object, Recording] = {}


def resolve_program(settings: Mapping[str, Any], source: str) -> ProgramWorkload:
    """Every key but the chip's is the function's own."""
    chip, function = resolve_chip(settings), settings.get(FUNCTION_KEY)
    ours = {FUNCTION_KEY, TRACE_KEY, *chip_settings(settings)}
    keys = {key: value for key, value in settings.items() if key not in ours and value is not None}
    if function is None:
        for key in keys.keys() - {"name", "description", "format_version"}:
            raise UnknownKeyError(f"unknown key '{key}': a trace fixes its ops, so only the chip can change")
        path = Path(settings[TRACE_KEY])
        recording, title = _trace(path, path.is_file() and path.stat().st_mtime_ns), path.name
    elif isinstance(function, Function):
        recording, title = _recorded(function, keys, chip), f"{function.name} {settings_text(keys)}".strip()
    else:
        raise InputError(f"Python runs only when you name it, and never from a file: cubevec run {function}")
    writer = _Writer(chip)
    if not (parts := tuple(part for call in recording.calls for part in writer.parts(call))):
        raise InputError("nothing in it runs on the device, so there is nothing to time")
    return ProgramWorkload(
        graphs=(Graph((Block(_in_a_used_l2(parts, chip)),)),),
        chip=chip,
        title=title,
        schedule=Schedule(),
        settings=dict(settings),
        source=source,
        peak_bytes=recording.peak_bytes,
        assumptions=recording.assumptions,
        unmodelled=tuple(writer.unmodelled),
    )


def _in_a_used_l2(parts: tuple[Node | FastestOf, ...], chip: Chip) -> tuple[Node | FastestOf, ...]:
    """A long program keeps L2 full, so each op also writes back its share of what those before it left there.

    A small result does not count: the next one of its size takes its place while it is still in L2.
    """
    nodes, l2_bytes = [part for part in parts if isinstance(part, Node)], chip.l2.usable_bytes
    sizes = (each.size_bytes for node in nodes for each in node.writes.values())
    written_bytes = sum(size for size in sizes if size > l2_bytes * _LEAST_EVICTED_SHARE)
    read_bytes = sum(each.size_bytes for node in nodes for each in node.reads.values())
    if len(nodes) < _LEAST_LONG_PROGRAM or written_bytes < l2_bytes:
        return parts
    changes = {"l2_dirty_share": round(written_bytes / (written_bytes + read_bytes), 1)}
    cases = {id(node.case): node.case for node in nodes}
    used = {key: case.model_copy(update=changes) for key, case in cases.items()}
    return tuple(
        replace(part, case=used[id(part.case)]) if isinstance(part, Node) else part for part in parts
    )


@lru_cache(maxsize=4)
def _trace(path: Path, _changed_at: int) -> Recording:
    return read_trace(path)


def _recorded(function: Function, keys: Mapping[str, Any], chip: Chip) -> Recording:
    """It is run again only for a chip that it could tell apart."""
    if not find_spec("torch"):
        raise InputError(f"{missing_extra('torch')}, or 'cubevec[triton]' for Triton kernels")
    from cubevec.importers.python.tracer import record

    core = chip.cube_core
    seen = (
        core.warps and core.warps.compute_capability,
        core.count,
        core.capacity_bytes("staging"),
        chip.l2.size_mib,
    )
    key = function, function.saved_as, repr(sorted(keys.items())), seen
    if key not in _recordings or function.given:
        if len(_recordings) >= _KEPT_RECORDINGS:
            del _recordings[next(iter(_recordings))]
        _recordings[key] = record(function, keys, chip)
    return _recordings[key]


class _Writer:
    """Makes nodes. A trace does not name its tensors, so there an input is a recent result of its size."""

    def __init__(self, chip: Chip) -> None:
        self._chip, self._style = chip, load_style(chip.style).eager
        self._tensors: dict[Storage, GraphTensor] = {}
        self._recent: deque[GraphTensor] = deque(maxlen=_RECENT_RESULTS)
        self._cases: dict[str, Case] = {}
        self.unmodelled: dict[str, None] = {}

    def parts(self, call: TorchCall | TritonCall) -> Iterator[Node | FastestOf]:
        if isinstance(call, TritonCall):
            yield self._launch(call)
            return
        steps, is_known = steps_of(call)
        if self._style is None:
            steps = [step.in_library or step for step in steps]
        try:
            cases = [self._case(step) for step in steps]
        except InputError:  # sizes or types that the op's case does not take
            steps, is_known = by_bytes(call), False
            cases = [self._case(step) for step in steps]
        if not is_known:
            self.unmodelled[call.name] = None
        longest = max(range(len(steps)), key=lambda at: cases[at].op != "pointwise", default=0)
        for at, (step, case) in enumerate(zip(steps, cases, strict=True)):
            for repeat in range(step.repeats):
                reads = self._read(step.reads)
                writes = {name: self._written(each, step.reads, reads) for name, each in step.writes.items()}
                measured_us = (
                    call.measured_us if (at, repeat) == (longest, 0) or call.measured_us is None else 0
                )
                yield Node(call.name, case, reads, writes, origin=call.origin, measured_us=measured_us)

    def _launch(self, call: TritonCall) -> Node | FastestOf:
        """An autotuner passes over the configs that do not fit."""
        reads, writes = (
            {name: self._stored(each) for name, each in side.items()} for side in (call.reads, call.writes)
        )
        nodes, refusal = [], None
        for launch in call.launches:
            case = TritonCase(kernel=launch.kernel.name, digest=launch.digest, launch=launch)
            try:
                if len(call.launches) > 1:
                    lower(case, self._chip, suggest_fit=False)
            except BufferOverflowError as overflow:
                refusal = overflow
            else:
                nodes.append(Node(launch.kernel.name, case, reads, writes, origin=call.origin))
        if refusal and not nodes:
            with errors_from("none of the autotuner's configs fits"):
                raise refusal
        return nodes[0] if len(call.launches) == 1 else FastestOf(tuple(Block((node,)) for node in nodes))

    def _case(self, step: KernelStep) -> Case:
        if (key := repr(step.settings)) not in self._cases:
            is_library = step.settings["op"] in ("matmul", "attention", "attention_backward")
            self._cases[key] = resolve_case(step.settings | {"style": None if is_library else self._style})
        return self._cases[key]

    def _read(self, operands: Mapping[str, Operand]) -> dict[str, GraphTensor]:
        tensors, unclaimed = {}, list(reversed(self._recent))
        for name, operand in operands.items():
            if operand.storage:
                tensors[name] = self._stored(operand.storage)
            elif found := next((each for each in unclaimed if each.size_bytes == operand.size_bytes), None):
                unclaimed.remove(tensors.setdefault(name, found))
            else:
                tensors[name] = GraphTensor("", operand.size_bytes)
        return tensors

    def _written(
        self, operand: Operand, inputs: Mapping[str, Operand], reads: dict[str, GraphTensor]
    ) -> GraphTensor:
        if operand.storage:
            return self._stored(operand.storage)
        in_place = (reads[name] for name, each in inputs.items() if each is operand)
        self._recent.append(next(in_place, GraphTensor("", operand.size_bytes)))
        return self._recent[-1]

    def _stored(self, storage: Storage) -> GraphTensor:
        return self._tensors.setdefault(storage, GraphTensor(str(storage.number), storage.size_bytes))
