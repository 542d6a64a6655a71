"""Where a collective's schedule is left out, the ways to run it that are worth simulating."""

from cubevec.hardware.chip import Chip
from cubevec.ops.case import Case
from cubevec.ops.collectives.case import CollectiveCase, DistributedMatmulCase
from cubevec.ops.collectives.plans import plans, with_plan

_CLOSE = 1.3  # the factor by which an estimate may exceed the best and still win
_LEAST_BAND_ROWS = 256


def contenders(case: Case, chip: Chip) -> list[Case]:
    """The case with each schedule that may be the fastest. An op without links is its only contender."""
    schedules = [case.schedule]
    if isinstance(case, CollectiveCase):
        found = plans(case, chip, case.schedule)
        limit_ns = _CLOSE * found[0].estimate_ns(chip)
        schedules = [with_plan(case.schedule, plan) for plan in found if plan.estimate_ns(chip) <= limit_ns]
    elif isinstance(case, DistributedMatmulCase) and case.schedule.chunks is None:
        counts = [chunks for chunks in (1, 2, 4) if chunks == 1 or chunks * _LEAST_BAND_ROWS <= case.m]
        schedules = [case.schedule.with_defaults(chunks=chunks) for chunks in counts]
    return [case if own == case.schedule else case.model_copy(update={"schedule": own}) for own in schedules]
