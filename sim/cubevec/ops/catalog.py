"""Kernels by op, and the step from a case to its Program."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from cubevec.arithmetic import power_of_two_within
from cubevec.errors import BufferOverflowError, InputError, ProgramError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.ops.case import CASE_TYPES, Case
from cubevec.ops.library import author_of
from cubevec.ops.references import REFERENCES, Formula, FormulaReference
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Program
from cubevec.registry import Registry

Kernel = Callable[[ProgramBuilder, Any, Schedule], Schedule]
"""Writes a case's launches. It gets the stated schedule over its style's, and returns the one it used."""

KERNELS: Registry[Kernel] = Registry("op", "op")

# What to halve in search of tiles that fit, by the least value worth trying.
_SHRINKABLE = {
    **dict.fromkeys(("tile_k", "tile_n", "tile_m", "l0_k", "l0_n", "l0_m", "dequant_cols"), 16),
    "dequant_transfer_cols": 16,
    **dict.fromkeys(("dequant_transfer_rows", "dequant_rows", "blocks_per_core", "accumulators"), 1),
    **dict.fromkeys(("stages", "l0_stages", "dequant_stages"), 2),
}


def style_of(schedule: Schedule) -> str:
    """The schedule that a kernel is given always names its style."""
    assert schedule.style
    return schedule.style


def register_op(name: str, case_type: type[Case], kernel: Kernel, reference: Formula | None) -> None:
    """All of an op at once."""
    CASE_TYPES.add(name, case_type)
    KERNELS.add(name, kernel)
    if reference:
        REFERENCES.add(name, FormulaReference(reference))


class Lowered(NamedTuple):
    """A case's Program, and its schedule with every choice filled in."""

    program: Program
    schedule: Schedule


def lower(case: Case, chip: Chip, suggest_fit: bool = True) -> Lowered:
    """The Program for a case. Searches turn `suggest_fit` off, as it costs more than the refusal."""
    builder = ProgramBuilder(chip)
    try:
        schedule = _write(builder, case)
    except BufferOverflowError as overflow:
        if not suggest_fit or case.own_kernel():
            raise
        raise InputError(f"schedule: {overflow}; {_what_fits(case, chip, overflow)}") from None
    return Lowered(builder.build(), schedule)


def lower_side_by_side(streams: Sequence[Sequence[Case]], chip: Chip) -> Program:
    """One Program in which each stream's cases run in turn, and all the streams at once."""
    builder = ProgramBuilder(chip)
    with builder.side_by_side():
        for number, cases in enumerate(streams):
            if number:
                builder.next_stream()
            for case in cases:
                _write(builder, case)
    return builder.build()


def write_part(builder: ProgramBuilder, case: Case, folds: Mapping[str, int] = {}) -> Schedule:
    """For an op that is made of others: write one of those. `folds` shortens the stored rows of its tensors."""
    outer = builder.named
    used = _write(builder, case, folds)
    builder.named = builder.named | outer
    return used


def _write(builder: ProgramBuilder, case: Case, folds: Mapping[str, int] = {}) -> Schedule:
    builder.l2_dirty_share = case.l2_dirty_share or builder.l2_dirty_share
    if own := case.own_kernel():
        builder.start_op((), case.in_l2 or ())
        return own(builder)
    style, library_kernel = author_of(case, builder.chip)
    stated = case.schedule.model_copy(update={"style": style})
    if library_kernel:
        stated = stated.with_defaults(**library_kernel.schedule.model_dump(exclude_none=True))
        case = case.model_copy(update={"schedule": stated})
        if library_kernel.caveat:
            builder.advice["an erratic library kernel"] = library_kernel.caveat
    schedule = stated.with_defaults(**load_style(style).schedule.model_dump(exclude_none=True))
    builder.start_op(schedule.l2_bypass or (), case.in_l2 or (), folds)
    with (
        builder.library_kernel(*library_kernel.costs)
        if library_kernel and library_kernel.costs
        else nullcontext()
    ):
        used = KERNELS[case.op](builder, case, schedule)
    if not isinstance(used, Schedule):
        raise ProgramError(f"kernel '{case.op}' must return the schedule that it used")
    for key, names in (("l2_bypass", schedule.l2_bypass), ("in_l2", case.in_l2)):
        for name in set(names or ()) - builder.named.keys():
            raise InputError(f"{key}: this kernel has no tensor '{name}'; {suggestion(name, builder.named)}")
    return used.with_defaults(l2_bypass=schedule.l2_bypass)


def _what_fits(case: Case, chip: Chip, overflow: BufferOverflowError) -> str:
    """Halve whichever stated size helps most, until all fits."""
    changes: dict[str, int] = {}
    for _ in range(100):
        trials = []
        for trial in _halvings(case.schedule, changes):
            try:
                schedule = case.schedule.model_copy(update=trial)
                _write(ProgramBuilder(chip), case.model_copy(update={"schedule": schedule}))
            except BufferOverflowError as still:
                if (still.buffer, still.needed_bytes) != (overflow.buffer, overflow.needed_bytes):
                    trials.append((still, trial))
            except InputError:
                continue
            else:
                return "this fits: " + ", ".join(f"{key}={value}" for key, value in trial.items())
        if not trials:
            break
        overflow, changes = min(trials, key=lambda trial: trial[0].needed_bytes / trial[0].size_bytes)
    return "use smaller tiles or fewer stages, or enlarge the buffer"


def _halvings(stated: Schedule, changes: dict[str, int]) -> Iterator[dict[str, int]]:
    sizes = {key: changes.get(key) or getattr(stated, key) or 0 for key in _SHRINKABLE}
    for key in sorted(sizes, key=lambda key: -sizes[key]):
        if sizes[key] > _SHRINKABLE[key]:
            yield changes | {key: max(_SHRINKABLE[key], power_of_two_within(sizes[key] - 1))}
