"""A collective as a launch of its own."""

import numpy as np

from cubevec.hardware.schedule import Schedule
from cubevec.ops.catalog import KERNELS
from cubevec.ops.collectives.case import CollectiveCase
from cubevec.ops.collectives.channel import Channel, Exchange, channel_count
from cubevec.ops.collectives.plans import plans, with_plan
from cubevec.program.builder import ProgramBuilder


@KERNELS.register("all_reduce")
@KERNELS.register("all_gather")
@KERNELS.register("reduce_scatter")
@KERNELS.register("all_to_all")
def collective(builder: ProgramBuilder, case: CollectiveCase, schedule: Schedule) -> Schedule:
    """One block for each channel."""
    plan = plans(case, builder.chip, schedule)[0]
    schedule = schedule.with_defaults(link_cores=schedule.cores)
    count = channel_count(plan, builder.chip, schedule)
    launch = builder.launch(case.op, [builder.chip.vector_kind], count)
    channel = Channel(Exchange(builder, case, plan, count), launch.cores[0])
    for block in launch.blocks({}, {"channel": np.arange(count)}):
        channel.write(block.channel)
    used = schedule.only("algorithm", "protocol", "l2_bypass").with_defaults(link_cores=count)
    return with_plan(used, plan)
