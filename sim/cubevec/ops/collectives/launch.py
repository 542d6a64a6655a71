"""A collective as a launch of its own."""

from dataclasses import dataclass

import numpy as np

from cubevec.hardware.schedule import Schedule, flattened
from cubevec.ops.catalog import KERNELS
from cubevec.ops.collectives.case import CollectiveCase
from cubevec.ops.collectives.channel import Channel, Exchange, channel_count
from cubevec.ops.collectives.plans import plans
from cubevec.program.builder import ProgramBuilder


@dataclass(frozen=True)
class CollectiveSchedule:
    """A collective's keys. Its steps cross links, so it is written with the ring builder, on any kind of core."""

    algorithm: str
    protocol: str
    link_cores: int


@KERNELS.register("all_reduce")
@KERNELS.register("all_gather")
@KERNELS.register("reduce_scatter")
@KERNELS.register("all_to_all")
def collective(builder: ProgramBuilder, case: CollectiveCase, schedule: Schedule) -> Schedule:
    """One block for each channel."""
    plan = plans(case, builder.chip, schedule)[0]
    cores = None if schedule.link_cores else schedule.cores  # another name for it here
    count = channel_count(plan, builder.chip, schedule.link_cores or cores)
    launch = builder.launch(case.op, [builder.chip.vector_kind], count)
    channel = Channel(Exchange(builder, case, plan, count), launch.cores[0])
    for block in launch.blocks({}, {"channel": np.arange(count)}):
        channel.write(block.channel)
    return flattened(CollectiveSchedule(plan.algorithm, plan.protocol_name, count)).with_defaults(cores=cores)
