"""The main loop: global memory -> shared memory -> cube -> global memory, on an SM or a cluster of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product as each_pair
from types import SimpleNamespace

from cubevec.arithmetic import ceil_div
from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.blocks import OutputBlocks, output_blocks
from cubevec.ops.matmul.product import MAIN_LOOPS, Product
from cubevec.ops.matmul.shared_memory.consumer import Consumer, Slot, waits_for_cube
from cubevec.ops.matmul.shared_memory.defaults import complete_schedule, default_pipeline
from cubevec.ops.matmul.shared_memory.tiling import loop_style, tiling_of
from cubevec.program.affine import Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import Dealing
from cubevec.program.operands import View
from cubevec.program.streams import Multicast
from cubevec.tile.stored import Stored


class _Kernel:
    """A block is the tile of a whole cluster. One loader fills a ring that every SM of it drains."""

    def __init__(self, builder: ProgramBuilder, product: Product, schedule: Schedule) -> None:
        s, chip = schedule, builder.chip
        assert s.stages and s.cores and s.blocks_per_core
        self.product, self.style = product, loop_style(s)
        self.tiling = t = tiling_of(chip, product.problem, s)
        size = t.cluster_m * t.cluster_n
        self.launch = builder.launch("matmul", [chip.cube_kind] * size, s.cores // size, s.blocks_per_core)
        self.loader = self.launch.cores[0].stream("loader")
        waits = waits_for_cube(product, s)
        places = each_pair(range(t.cluster_m), range(t.cluster_n))
        self.consumers = [
            Consumer(core, place, product, t, s)
            for core, place in zip(self.launch.cores, places, strict=True)
        ]
        self.a = (Stored.for_cube if product.a.dtype == product.problem.left else Stored.for_vector)(
            builder, product.a
        )
        self.w = (Stored.for_vector if t.fused else Stored.for_cube)(builder, product.w)
        self.a_tiles = self.a.tiles("staging", t.tile_m, t.tile_k)
        self.w_tiles = self.w.tiles("staging", t.tile_n, t.tile_k)
        # Warps that also load refill a slot only once the next has arrived, or their product is done.
        self.frees_late = not self.style.producer_warp and not waits and s.stages > 1
        slots = max(1, s.stages - waits)
        # Triton counts the registers that hold converted weights as one of the stages.
        stored_slots = slots if t.fused else s.stages
        self.stages = self.launch.sized_ring(
            "A and W",
            self.loader,
            [stream for consumer in self.consumers for stream in consumer.streams],
            slots,
            self.a_tiles * t.cluster_m + self.w_tiles * t.cluster_n,
            stored_slots * int(t.stage_bytes),
        )

    def write_block(self, block: SimpleNamespace) -> None:
        tile_k = self.tiling.tile_k
        self.loader.set_up_block()
        for k, depth in self.launch.steps(block.depth, tile_k):
            with self.stages.fill() as slot:
                self.loader.pause(self.style.step_cycles)
                self._load(block, slot, block.k + k, depth)
        for consumer in self.consumers:
            with consumer.accumulating(block):
                self._consume(block, consumer)

    def _consume(self, block: SimpleNamespace, consumer: Consumer) -> None:
        tile_k, cube = self.tiling.tile_k, consumer.cube
        slot = self._slot_for(self.stages.tiles, *consumer.place)
        if not self.frees_late:
            for k, depth in self.launch.steps(block.depth, tile_k):
                for stream in consumer.streams:
                    self.stages.take(stream)
                consumer.step(block, slot, k, depth)
                for stream in consumer.streams:
                    self.stages.give(stream)
                consumer.after_step()
            return
        last_k = (ceil_div(block.depth, tile_k) - 1) * tile_k
        self.stages.take(cube)
        for k, depth in self.launch.steps(last_k, tile_k):
            consumer.step(block, slot, k, depth)
            self.stages.take(cube)
            self.stages.give(cube)
        consumer.step(block, slot, last_k, block.depth - last_k)
        self.stages.give(cube)

    def _load(self, block: SimpleNamespace, slot: Sequence[View], k: Index, depth: int) -> None:
        """Whole tiles, even past the tensor's edge, each to the SMs that multiply it."""
        t, paired = self.tiling, bool(self.tiling.paired)
        for down in range(ceil_div(block.rows, t.tile_m)):
            cores = [each.cube.core for each in self.consumers if each.place[0] == down]
            region = self.a.tensor.tile(block.row + down * t.tile_m, k, t.tile_m, depth)
            loader = Multicast(self.loader, cores, halved=paired and t.swapped)
            self.a.load(loader, self._slot_for(slot, down, 0).a, region)
        for across in range(ceil_div(block.cols, t.tile_n)):
            cores = [each.cube.core for each in self.consumers if each.place[1] == across]
            region = self.w.tensor.tile(block.col + across * t.tile_n, k, t.tile_n, depth, block.expert)
            loader = Multicast(self.loader, cores, halved=paired and not t.swapped)
            self.w.load(loader, self._slot_for(slot, 0, across).w, region)

    def _slot_for(self, slot: Sequence[View], down: int, across: int) -> Slot:
        a_count, w_count = len(self.a_tiles), len(self.w_tiles)
        first_w = a_count * self.tiling.cluster_m + across * w_count
        return Slot(slot[down * a_count :][:a_count], slot[first_w:][:w_count])


def _cluster_blocks(product: Product, schedule: Schedule) -> OutputBlocks:
    s, problem = schedule, product.problem
    assert s.tile_m and s.tile_n and s.cluster_m and s.cluster_n
    if s.cluster_m * s.cluster_n == 1:
        return product.blocks
    sizes = {"tile_m": s.tile_m * s.cluster_m, "tile_n": s.tile_n * s.cluster_n}
    sizes["band"] = ceil_div(s.band or 1, s.cluster_m)
    return output_blocks(problem.counts, problem.n, problem.k, s.model_copy(update=sizes))


class _SharedMemory:
    default_pipeline = staticmethod(default_pipeline)
    complete = staticmethod(complete_schedule)

    def widens_a(self, schedule: Schedule) -> bool:
        """Whether activations that the cube cannot take are converted inside the loop."""
        return schedule.pipeline == "fused"

    def write(self, builder: ProgramBuilder, product: Product, schedule: Schedule) -> Schedule:
        blocks = _cluster_blocks(product, schedule)
        kernel = _Kernel(builder, replace(product, blocks=blocks), schedule)
        dealing: Dealing = "static" if schedule.persistent else "dynamic"
        for block in kernel.launch.blocks(blocks.extents, blocks.fields, dealing, blocks.workers):
            kernel.write_block(block)
        return schedule


MAIN_LOOPS.add("shared_memory", _SharedMemory())
