"""Executing a Program on seeded arrays: does it compute its op, and do its waits protect its buffers?"""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.checking.comparison import OutputCheck, allowing_for_chance, compare_output, errors
from cubevec.checking.formulas import is_stated
from cubevec.checking.inputs import store_matrix
from cubevec.checking.memory import CheckedMemory, blank
from cubevec.checking.places import companions
from cubevec.checking.races import Race, RaceFinder, written_tensors
from cubevec.checking.walk import walk
from cubevec.errors import ProgramError, suggestion
from cubevec.number_formats.quantize import apply_scales
from cubevec.ops.case import Case
from cubevec.ops.operations import OPERATIONS
from cubevec.ops.references import REFERENCES, Arrays, Reference
from cubevec.program.format import Program
from cubevec.program.operands import Region, Tensor, View
from cubevec.progress import Progress
from cubevec.result import SCHEMA_VERSION, Result


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What executing a Program showed."""

    races: tuple[Race, ...]
    """Each names its launch, its ring or tensor, and the two streams with their accesses."""
    outputs: tuple[OutputCheck, ...] = ()
    quantization_error: float | None = None
    """The reference on the dequantised operands against the reference on the original ones."""
    not_compared: str | None = None
    """Why only races were looked for, if so."""
    unscaled_inputs: tuple[str, ...] = ()
    """Where an output is wrong, the quantised inputs that were loaded without their scales."""

    @property
    def passed(self) -> bool:
        """Whether there is no race, and rounding explains every output's error."""
        return not self.races and all(output.passed for output in self.outputs)

    @property
    def relative_error(self) -> float | None:
        """The worst output's, against the reference on the dequantised operands."""
        return max((output.relative_error for output in self.outputs), default=None)


@dataclass(frozen=True, kw_only=True)
class CheckResult(Findings, Result):
    """One case's schedule, executed."""

    _view = "check"

    title: str
    chip: str
    seed: int
    instructions: int
    schedule: dict[str, Any]
    fp8_upcast: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        head = {
            "schema_version": SCHEMA_VERSION,
            "passed": self.passed,
            "relative_error": self.relative_error,
        }
        return head | asdict(self)


def why_not_compared(case: Case, program: Program) -> str | None:
    """What keeps a Program's numbers from being compared, if anything does."""
    if case.op not in REFERENCES.names():
        return f"op {case.op} has no reference"
    meanings = [meaning for launch in program.launches for meaning in launch.meanings.values()]
    if not all(is_stated(meaning.formula) for meaning in meanings if meaning.formula):
        return f"the kernel of {case.op} does not state what each of its steps computes"
    named = {meaning.operation for meaning in meanings if meaning.output and not meaning.formula}
    unknown = named - set(OPERATIONS.names())
    return f"no operation is registered as {', '.join(sorted(unknown))}" if unknown else None


def check_program(case: Case, program: Program, seed: int = 0, progress: Progress | None = None) -> Findings:
    """Execute a case's Program, and compare it with the op's reference if there is one."""
    if reason := why_not_compared(case, program):
        return Findings(races=_execute(program, None, progress), not_compared=reason)
    reference = REFERENCES[case.op]
    with np.errstate(all="ignore"):
        memory, originals, dequantized = _filled_memory(case, program, reference, seed)
        races = _execute(program, memory, progress)
        compute, operands = partial(reference.outputs, case), reference.operands(case, dequantized)
        expected, unquantized = compute(operands), compute(originals)
        outputs = [_compare(name, values, memory) for name, values in expected.items()]
        outputs = [
            each if each.passed else allowing_for_chance(each, compute, operands, memory.rounded_to)
            for each in outputs
        ]
        return Findings(
            races=races,
            outputs=tuple(outputs),
            unscaled_inputs=() if all(each.passed for each in outputs) else _unscaled_inputs(program),
            quantization_error=max(errors(expected[name], unquantized[name])[0] for name in expected),
        )


def _execute(program: Program, memory: CheckedMemory | None, progress: Progress | None) -> tuple[Race, ...]:
    races: list[Race] = []
    done, total = 0, sum(len(launch.block_bodies) for launch in program.launches)
    for launch in program.launches:
        finder, started = RaceFinder(launch), set()
        for walker, opcode, meaning in walk(launch):
            finder.watch(walker, opcode, meaning)
            if memory:
                memory.execute(walker, meaning)
            if progress and (block := (walker.clock.worker, walker.blocks_entered)) not in started:
                started.add(block)
                progress(done + len(started), total)
        if memory:
            memory.end_launch()
        races += finder.races
        done += len(launch.block_bodies)
    return tuple(races)


def _filled_memory(
    case: Case, program: Program, reference: Reference, seed: int
) -> tuple[CheckedMemory, Arrays, Arrays]:
    """The memory before the first launch, and each input before and after it was quantised."""
    written = set[Tensor]().union(*map(written_tensors, program.launches))
    zeroed = _only_added_to(program)
    tensors = {
        tensor: blank(
            (tensor.batch, tensor.rows, tensor.cols),
            bool(tensor.scales_of),
            0 if tensor in zeroed else np.nan,
        )
        for tensor in program.tensors
    }
    whole_numbers = any(map(_needs_whole_numbers, written))
    originals, dequantized = {}, {}
    for tensor in program.tensors:
        if tensor.temporary or tensor.scales_of or tensor in written:
            continue
        # A stream of its own for each input, so that the data does not depend on the schedule.
        values = reference.draw(case, tensor, np.random.default_rng([seed, *tensor.name.encode()]))
        beside = [each for each in program.tensors if each.scales_of is tensor]
        originals[tensor.name], dequantized[tensor.name] = values, np.empty_like(values)
        for batch, matrix in enumerate(values):
            stored = store_matrix(matrix, tensor, beside, whole_numbers)
            values[batch], dequantized[tensor.name][batch] = stored.original, stored.dequantized
            for part, entries in stored.entries.items():
                tensors[part][batch] = entries
    for tensor in program.tensors:
        if tensor.prepared:
            tensors[tensor][:] = tensor.prepared(tensors)
    return CheckedMemory(tensors), originals, dequantized


def _needs_whole_numbers(written: Tensor) -> bool:
    """A result in INT32 has no scale, and nor have the halves that an INT8 is split into."""
    if written.temporary:
        return written.dtype.element == "int4" and not written.dtype.scale
    return written.dtype.element == "int32"


def _unscaled_inputs(program: Program) -> tuple[str, ...]:
    loads = [
        (meaning.inputs[0].tensor, meaning.output)
        for launch in program.launches
        for meaning in launch.meanings.values()
        if isinstance(meaning.output, View) and meaning.inputs and isinstance(meaning.inputs[0], Region)
    ]
    with_scales = {tensor.scales_of for tensor, _ in loads}
    lacking = (
        tensor.name
        for tensor, view in loads
        if tensor.dtype.scale
        and not tensor.scales_of
        and not (tensor in with_scales and companions(view.ring, view.index))
    )
    return tuple(dict.fromkeys(lacking))


def _only_added_to(program: Program) -> set[Tensor]:
    """The tensors that a caller has to clear first."""
    added: set[Tensor] = set()
    copied: set[Tensor] = set()
    for launch in program.launches:
        for meaning in launch.meanings.values():
            if isinstance(meaning.output, Region):
                (added if meaning.operation == "add" else copied).add(meaning.output.tensor)
    return added - copied


def _compare(name: str, expected: Floats, memory: CheckedMemory) -> OutputCheck:
    by_name = {tensor.name: tensor for tensor in memory.tensors}
    if name not in by_name:
        raise ProgramError(f"the reference gives '{name}', which is no tensor; {suggestion(name, by_name)}")
    tensor = by_name[name]
    result = memory.tensors[tensor]
    for scales in (each for each in memory.tensors if each.scales_of is tensor):
        result = np.stack(
            [
                apply_scales(tensor.dtype, matrix, entries[..., 0], entries[..., 1])
                for matrix, entries in zip(result, memory.tensors[scales], strict=True)
            ]
        )
    corner = result[tuple(map(slice, expected.shape))]
    if corner.shape != expected.shape:
        raise ProgramError(f"the reference gives '{name}' as {expected.shape}, not within {result.shape}")
    return compare_output(name, corner, expected, tensor.dtype, memory.rounded_to)
