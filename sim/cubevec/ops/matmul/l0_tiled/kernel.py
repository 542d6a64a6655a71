"""The main loop: global memory -> L1 -> L0 -> cube -> global memory."""

from types import SimpleNamespace

from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.l0_tiled.defaults import complete_schedule, default_pipeline
from cubevec.ops.matmul.l0_tiled.feeds import FEEDS, cores_of_a_group
from cubevec.ops.matmul.l0_tiled.handoff import handoff
from cubevec.ops.matmul.product import MAIN_LOOPS, Product
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tile, View
from cubevec.tile.stored import Stored


class _Kernel:
    def __init__(self, builder: ProgramBuilder, product: Product, schedule: Schedule) -> None:
        s, problem = schedule, product.problem
        assert s.pipeline and s.tile_m and s.tile_n and s.tile_k and s.stages and s.accumulators
        assert s.l0_m and s.l0_n and s.l0_k and s.l0_stages
        self.product, self.schedule, self.l0_shape = product, s, (s.l0_m, s.l0_n, s.l0_k)
        kinds = cores_of_a_group(builder.chip, "overlapped" if product.epilogue else s.pipeline)
        self.launch = launch = builder.launch("matmul", kinds, s.cores)
        self.loader, self.mover, self.cube, self.storer = (
            launch.cores[0].stream(name) for name in ("loader", "mover", "cube", "storer")
        )
        self.a = Stored.for_cube(builder, product.a)
        self.a_l1 = launch.ring(
            "A", self.loader, self.mover, s.stages, self.a.tiles("staging", s.tile_m, s.tile_k)
        )
        self.weights = FEEDS[s.pipeline](builder, product, s, self.loader, self.mover)
        left, right = Tile("left", s.l0_m, s.l0_k, problem.left), Tile("right", s.l0_n, s.l0_k, problem.right)
        self.a_l0 = launch.ring("A in L0", self.mover, self.cube, s.l0_stages, [left])
        self.w_l0 = launch.ring("W in L0", self.mover, self.cube, s.l0_stages, [right])
        total = Tile("accumulator", s.tile_m, s.tile_n, problem.accumulator)
        self.results = launch.ring(
            "result", self.cube, self.storer, s.accumulators, [total], bool(s.unit_flag)
        )
        self.turn = None if s.preload else launch.ring("block", self.loader, self.cube, slots=1)
        self.handoff = handoff(builder, product, self.storer, (s.tile_m, s.tile_n))

    def write_block(self, block: SimpleNamespace) -> None:
        if self.turn:
            self.turn.take(self.loader)
            self.turn.give(self.loader)
        self.loader.set_up_block()
        with self.results.fill() as (total,):
            for k, depth in self.weights.steps(block):
                with self.a_l1.fill() as slot:
                    a = self.a.load(
                        self.loader, slot, self.product.a.tile(block.row, block.k + k, block.rows, depth)
                    )
                with self.a_l1.drain(), self.weights.l1.drain() as w:
                    self._multiply(total, a[0], w[0].part(block.cols, depth))
        if self.turn:
            self.turn.take(self.cube)
            self.turn.give(self.cube)
        with self.results.drain() as (total,):
            if self.handoff and not block.partial:
                self.handoff.write(total, block)
            else:
                self.storer.store(self.product.target(block), total)

    def _multiply(self, total: View, a: View, w: View) -> None:
        l0_m, l0_n, l0_k = self.l0_shape
        for row, rows in self.launch.steps(a.rows, l0_m):
            for k, depth in self.launch.steps(a.cols, l0_k):
                with self.a_l0.fill() as (slot,):
                    left = self.mover.move(slot, a.part(rows, depth, row, k))
                with self.a_l0.drain():
                    for col, cols in self.launch.steps(w.rows, l0_n):
                        with self.w_l0.fill() as (slot,):
                            right = self.mover.move(slot, w.part(cols, depth, col, k))
                        with self.w_l0.drain():
                            self.cube.multiply(total.part(rows, cols, row, col), left, right)


class _L0Tiled:
    default_pipeline = staticmethod(default_pipeline)
    complete = staticmethod(complete_schedule)

    def widens_a(self, schedule: Schedule) -> bool:
        return False

    def write(self, builder: ProgramBuilder, product: Product, schedule: Schedule) -> Schedule:
        kernel, blocks = _Kernel(builder, product, schedule), product.blocks
        for block in kernel.launch.blocks(blocks.extents, blocks.fields, workers=blocks.workers):
            kernel.write_block(block)
        return kernel.weights.schedule


MAIN_LOOPS.add("l0_tiled", _L0Tiled())
