"""A kernel in a long loop: the clock falls until the board's mean power meets its limit."""

from dataclasses import replace

from cubevec.analysis.energy import mean_power_w
from cubevec.engine.driver import run_program
from cubevec.engine.results import Run
from cubevec.errors import InputError
from cubevec.graph.calls import lower_call
from cubevec.hardware.chip import Chip
from cubevec.hardware.energy import LEAST_CLOCK_SHARE
from cubevec.hardware.schedule import Schedule
from cubevec.ops.settings import Job

_TOLERANCE = 0.001  # of the limit
_MOST_RUNS = 16


def sustained(job: Job, schedule: Schedule, run: Run, engine: str) -> tuple[Job, Run]:
    """The job at the clock that it can keep up, and its run, given its `run` at the chip's own clock.

    The schedule stays: a library does not know the clock. A `burst` case comes back as it is.
    """
    if job.case.power == "burst":
        return job, run
    if job.chip.energy is None or (limit_w := job.chip.energy.limit_w) is None:
        raise InputError(
            f"power: sustained needs energy figures and energy.limit_w, and {job.chip.name} has none"
        )
    if (power_w := mean_power_w(run, job.chip)) <= limit_w:
        return job, run
    case = job.case.model_copy(update={"schedule": schedule})
    least_mhz = job.chip.clock_mhz * LEAST_CLOCK_SHARE
    # False position, between the lowest clock known to be over the limit and the highest under it.
    over, under = (job.chip.clock_mhz, power_w), (0.0, job.chip.energy.idle_w)
    best = None
    for _ in range(_MOST_RUNS):
        share = (limit_w * (1 - _TOLERANCE / 2) - under[1]) / (over[1] - under[1])
        clock_mhz = max(least_mhz, round(under[0] + share * (over[0] - under[0]), 1))
        if clock_mhz in (under[0], over[0]):
            break
        chip = _at_clock(job.chip, clock_mhz)
        run = run_program(lower_call(case, chip).program, chip, engine, warm=case.l2 == "warm")
        if (power_w := mean_power_w(run, chip)) > limit_w:
            over = clock_mhz, power_w
            under = under[0], (under[1] + limit_w) / 2  # pulls the next guess down
            continue
        best, under = (replace(job, chip=chip), run), (clock_mhz, power_w)
        if power_w >= limit_w * (1 - _TOLERANCE):
            break
    if best is None:
        raise InputError(
            f"power: even at {least_mhz:g} MHz this draws more than energy.limit_w = {limit_w:g}; raise it"
        )
    return best


def _at_clock(chip: Chip, clock_mhz: float) -> Chip:
    """A cube under full load already runs below the chip's clock, so the first of the fall costs it nothing."""
    assert chip.energy
    energy = chip.energy.model_copy(
        update={"reference_clock_mhz": chip.energy.reference_clock_mhz or chip.clock_mhz}
    )
    cores = dict(chip.cores)
    for kind, core in chip.cores.items():
        if cube := core.cube_unit:
            speed = min(1, cube.full_load_speed * chip.clock_mhz / clock_mhz)
            cores[kind] = core.model_copy(
                update={"cube_unit": cube.model_copy(update={"full_load_speed": speed})}
            )
    return chip.model_copy(update={"clock_mhz": clock_mhz, "energy": energy, "cores": cores})
