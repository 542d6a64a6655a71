"""The backend of kernels without products, on any chip: a block is one piece for a vector core."""

from cubevec.arithmetic import Sizes
from cubevec.errors import ProgramError
from cubevec.hardware import prices
from cubevec.program.operands import Meaning
from cubevec.program.streams import ON_VECTOR
from cubevec.tile.backend import Backend, Traced
from cubevec.tile.keys import VectorKeys
from cubevec.tile.lanes import Lane
from cubevec.tile.pieces import resident_blocks
from cubevec.tile.statements import Store
from cubevec.tile.steps import Step, Steps
from cubevec.tile.vector_stage import VectorStage


class VectorOnly(Backend):
    """A core that can hold several blocks holds as many as fit."""

    def __init__(self, traced: Traced, keys: VectorKeys) -> None:
        builder, name, flow, _ = traced
        super().__init__(traced, builder.launch(name, [builder.chip.vector_kind], keys.cores), keys.dealing)
        if not flow.stages:
            raise ProgramError(f"launch '{name}' stores nothing")
        (stage,), launch = flow.stages, self.launch
        lane = Lane.with_all_streams(launch.cores[0], "")
        self.loaders.append(lane.loader)
        self.stages[stage] = VectorStage(builder, flow, stage, name, [lane], {})
        self.stages[stage].allocate({}, keys.stages, keys.working_copy)
        launch.hold_blocks(resident_blocks(self.chip, sum(launch.buffer_bytes.values())))
        self._vector = lane.vector

    def block_steps(self) -> Steps:
        """With the scalar work that a library's kernel has for each row."""
        rows = next(each.access.row.axis for each in self.flow.scopes if isinstance(each, Store))
        cycles = self.launch.costs.row_cycles
        return [
            *super().block_steps(),
            *([Step(lambda at: self._spend(cycles * at.size(rows)))] if cycles else []),
        ]

    def _spend(self, cycles: Sizes) -> None:
        """Blocks that share a core take turns at it."""
        if self.launch.resident == 1:
            self._vector.pause(cycles)
        else:
            price = prices.in_cycles(self.chip, 0, 0, cycles) | ON_VECTOR
            self._vector.work(self._vector.core.pipe("vector"), price, Meaning("set_up_block"))
