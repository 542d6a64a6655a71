"""A matmul and its collective in bands of rows: one band is on the links while the next is multiplied."""

from dataclasses import replace

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule, flattened
from cubevec.ops.catalog import KERNELS
from cubevec.ops.collectives.case import DistributedMatmulCase
from cubevec.ops.collectives.channel import channel_count
from cubevec.ops.collectives.launch import collective
from cubevec.ops.collectives.plans import plans, with_plan
from cubevec.ops.matmul.op import matmul
from cubevec.ops.matmul.operand_types import operand_types
from cubevec.ops.matmul.plan import plan_matmul
from cubevec.program.builder import ProgramBuilder


@KERNELS.register("matmul_all_reduce")
@KERNELS.register("matmul_reduce_scatter")
@KERNELS.register("all_gather_matmul")
def distributed_matmul(builder: ProgramBuilder, case: DistributedMatmulCase, schedule: Schedule) -> Schedule:
    """A gather runs a band ahead of its matmul, and a reduction a band behind."""
    chip, band_rows = builder.chip, ceil_div(case.m, schedule.chunks or 1)
    bands = [min(band_rows, case.m - first) for first in range(0, case.m, band_rows)]
    schedule = _for_every_band(case, chip, schedule.model_copy(update={"chunks": len(bands)}), band_rows)
    gathers = case.op == "all_gather_matmul"
    if gathers:
        collective(builder, case.collective(bands[0]), schedule)
    used = []
    for rows, sent_rows in zip(bands, [*bands[1:], 0] if gathers else [0, *bands[:-1]], strict=True):
        if not sent_rows:
            used.append(matmul(builder, case.band(rows), schedule))
            continue
        with builder.side_by_side():
            used.append(matmul(builder, case.band(rows), _beside_links(chip, schedule)))
            builder.next_stream()
            collective(builder, case.collective(sent_rows), schedule)
    if not gathers:
        collective(builder, case.collective(bands[-1]), schedule)
    own = schedule.only("algorithm", "protocol", "link_cores", "chunks", "cores")
    return own.with_defaults(**dict(used[0]))


def _for_every_band(case: DistributedMatmulCase, chip: Chip, schedule: Schedule, rows: int) -> Schedule:
    """One plan and one tiling, chosen for the cores that a band has while the links are driven."""
    plan = plans(case.collective(rows), chip, schedule)[0]
    schedule = with_plan(schedule, plan).with_defaults(
        link_cores=channel_count(plan, chip, schedule.link_cores)
    )
    if schedule.chunks == 1:
        return schedule
    band, beside = case.band(rows), _beside_links(chip, schedule)
    planned = plan_matmul(band, chip, beside, *operand_types(band, chip, beside))[1]
    chosen = flattened(replace(planned, serial=None)).model_copy(update={"cores": chip.cube_core.count})
    return schedule.with_defaults(**dict(chosen))


def _beside_links(chip: Chip, schedule: Schedule) -> Schedule:
    """Where one kind of core has both units, those that drive the links do not multiply."""
    if chip.vector_kind != chip.cube_kind:
        return schedule
    free_cores = chip.cube_core.count - (schedule.link_cores or 0)
    if free_cores < 1:
        raise InputError(
            f"link_cores: {schedule.link_cores} leave no core for the matmul; lower it, or set chunks=1"
        )
    return schedule.model_copy(update={"cores": min(schedule.cores or free_cores, free_cores)})
