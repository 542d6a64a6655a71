"""A matmul and its collective in bands of rows: one band is on the links while the next is multiplied."""

from cubevec.errors import InputError
from cubevec.kernels.catalog import KERNELS
from cubevec.kernels.collectives.beside import BandBuilder
from cubevec.kernels.collectives.channel import Exchange, channel_count
from cubevec.kernels.collectives.kernel import collective
from cubevec.kernels.collectives.plans import plans
from cubevec.kernels.matmul import matmul
from cubevec.program.affine import ceil_div
from cubevec.program.builder import ProgramBuilder
from cubevec.spec.ops.collectives import DistributedMatmulCase
from cubevec.spec.schedule import Schedule


@KERNELS.register("matmul_all_reduce")
@KERNELS.register("matmul_reduce_scatter")
@KERNELS.register("all_gather_matmul")
def distributed_matmul(builder: ProgramBuilder, case: DistributedMatmulCase, schedule: Schedule) -> Schedule:
    """A gather runs a band ahead of its matmul, and a reduction a band behind."""
    band_rows = ceil_div(case.m, schedule.chunks or 1)
    bands = [min(band_rows, case.m - first) for first in range(0, case.m, band_rows)]
    banded, for_links = BandBuilder(builder), schedule.only("algorithm", "protocol", "link_cores")
    gathers = case.op == "all_gather_matmul"
    beside = [*bands[1:], 0] if gathers else [0, *bands[:-1]]
    if gathers:
        sent = collective(banded, case.collective(bands[0]), for_links)
    used = [
        _band(banded, case, rows, sent_rows, schedule) for rows, sent_rows in zip(bands, beside, strict=True)
    ]
    if not gathers:
        sent = collective(banded, case.collective(bands[-1]), for_links)
    # Bands with and without a collective beside them may choose differently; only the rest repeats the run.
    agreed = [key for key, value in used[0] if all(getattr(other, key) == value for other in used)]
    return used[0].only(*agreed).with_defaults(**sent.stated()).model_copy(update={"chunks": len(bands)})


def _band(
    builder: BandBuilder, case: DistributedMatmulCase, rows: int, sent_rows: int, schedule: Schedule
) -> Schedule:
    chip = builder.chip
    if sent_rows:
        message = case.collective(sent_rows)
        plan = plans(message, chip, schedule)[0]
        channels = channel_count(plan, chip, schedule)
        builder.passenger = Exchange(builder, message, plan, channels)
        if chip.vector_kind == chip.cube_kind:
            free_cores = chip.cube_core.count - channels
            if free_cores < 1:
                raise InputError(
                    f"link_cores: {channels} leave no core for the matmul; lower it, or set chunks=1"
                )
            schedule = schedule.model_copy(update={"cores": min(schedule.cores or free_cores, free_cores)})
    return matmul(builder, case.model_copy(update={"op": "matmul", "m": rows}), schedule)
