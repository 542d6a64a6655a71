"""How the weight's tiles reach L1: straight from memory, or through the group's vector cores."""

from collections.abc import Iterator
from types import SimpleNamespace

from cubevec.arithmetic import ceil_div, round_up
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Pipeline, Schedule
from cubevec.ops.matmul.product import Product
from cubevec.ops.vector.dequant import as_stored, plan_dequant
from cubevec.ops.vector.vector_pipeline import VectorPipeline
from cubevec.program.affine import Affine
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Region, Tile, View
from cubevec.program.rings import Ring
from cubevec.program.streams import Stream
from cubevec.tile.stored import Stored

Steps = Iterator[tuple[Affine, int]]
_SHARE_ALIGNMENT = 32  # elements; keeps each vector core's share of K on whole fractals


def has_direct_path(chip: Chip) -> bool:
    """Whether a vector core can write into the cube core's L1."""
    vector_core = chip.vector_core
    return bool(vector_core.find_path(vector_core.buffer_for("vector"), chip.cube_core.buffer_for("staging")))


def cores_of_a_group(chip: Chip, pipeline: Pipeline) -> list[str]:
    """A cube core and, if they feed it, its share of the vector cores."""
    if pipeline in ("native", "serial"):
        return [chip.cube_kind]
    if pipeline == "fused" and not has_direct_path(chip):
        raise InputError(
            f"pipeline: fused needs a path from the vector buffer to L1, and {chip.name} has none: its cores "
            "exchange data through global memory; use overlapped or serial"
        )
    return [chip.cube_kind] + [chip.vector_kind] * max(1, chip.vector_core.count // chip.cube_core.count)


class Feed:
    """`steps` walks a block's K; at each step, the mover can drain that tile of the weight from `l1`."""

    l1: Ring

    def __init__(
        self, builder: ProgramBuilder, product: Product, schedule: Schedule, loader: Stream, mover: Stream
    ) -> None:
        assert schedule.tile_n and schedule.tile_k and schedule.stages
        self.builder, self.product, self.schedule = builder, product, schedule
        self.launch, self.loader, self.mover = loader.core.launch, loader, mover
        self.tile_n, self.tile_k, self.stages = schedule.tile_n, schedule.tile_k, schedule.stages
        self.first_step = self.launch.worker if schedule.shuffle_k else 0
        self.declare()

    def declare(self) -> None:
        """Set up the streams and rings."""
        raise NotImplementedError

    def steps(self, block: SimpleNamespace) -> Steps:
        """The offset from the block's first k, and the depth, of each step."""
        raise NotImplementedError

    def weights(self, block: SimpleNamespace, k: Affine, depth: int) -> Region:
        """A block's weights over part of its K."""
        return self.product.w.tile(block.col, block.k + k, block.cols, depth, block.expert)


class _Direct(Feed):
    def declare(self) -> None:
        self._w = Stored.for_cube(self.builder, self.product.w)
        tiles = self._w.tiles("staging", self.tile_n, self.tile_k)
        self.l1 = self.launch.ring("W", self.loader, self.mover, self.stages, tiles)

    def steps(self, block: SimpleNamespace) -> Steps:
        for k, depth in self.launch.steps(block.depth, self.tile_k, self.first_step):
            with self.l1.fill() as slot:
                self._w.load(self.loader, slot, self.weights(block, k, depth))
            yield k, depth


class _Dequantising(Feed):
    """The vector cores each convert a share of a panel's K."""

    def declare_vector_cores(self, panel_k: int) -> list[Stream]:
        w, wide, cores = self.product.w, self.product.problem.right, self.launch.cores[1:]
        share = as_stored(w, self.tile_n, self._share(panel_k))
        plan = plan_dequant(self.builder.chip, self.schedule, w, wide, share, cores=1)
        plan = plan._replace(rows=self.schedule.dequant_rows or plan.transfer_rows)
        self.schedule, self._chain = self.schedule.with_defaults(**plan.keys()), plan.chain
        self._piece = as_stored(w, min(plan.transfer_rows, share[0]), min(plan.transfer_cols, share[1]))
        source = Stored.for_vector(self.builder, w)
        self.pipelines = [
            VectorPipeline(core, source, wide, self._piece, plan.stages, True) for core in cores
        ]
        return [pipeline.storer for pipeline in self.pipelines]

    def pieces(self, panel: Region, ring: Ring) -> Iterator[tuple[Stream, View, Affine, Affine]]:
        """Fill a slot of `ring`: yields each converted piece, who holds it, and its place in the panel."""
        share = self._share(panel.cols)
        for number, pipeline in enumerate(self.pipelines):
            start = number * share
            with ring.fill(pipeline.storer):
                for k, depth in self.launch.steps(max(0, min(share, panel.cols - start)), self._piece[1]):
                    for row, rows in self.launch.steps(panel.rows, self._piece[0]):
                        with pipeline.converted(
                            panel.part(rows, depth, row, k + start), self._chain
                        ) as result:
                            yield pipeline.storer, result, row, k + start

    def _share(self, depth: int) -> int:
        return round_up(ceil_div(depth, len(self.launch.cores) - 1), _SHARE_ALIGNMENT)


class _Overlapped(_Dequantising):
    def declare(self) -> None:
        assert self.schedule.panel_k and self.schedule.workspace_slots
        self._panel_k, slots, wide = (
            self.schedule.panel_k,
            self.schedule.workspace_slots,
            self.product.problem.right,
        )
        self._panels = self.launch.ring(
            "workspace", self.declare_vector_cores(self._panel_k), self.loader, slots
        )
        self._slot = self.launch.worker * slots + self._panels.slot_number()
        groups = min(self.launch.groups, len(self.product.blocks.columns["row"]))
        options = {"batch": groups * slots, "layout": self.product.w.layout, "temporary": True}
        self._workspace = self.builder.reused_tensor("workspace", self.tile_n, self._panel_k, wide, **options)
        tile = Tile("staging", self.tile_n, self.tile_k, wide)
        self.l1 = self.launch.ring("W", self.loader, self.mover, self.stages, [tile])

    def steps(self, block: SimpleNamespace) -> Steps:
        for panel_k, panel_depth in self.launch.steps(block.depth, self._panel_k, self.first_step):
            for storer, piece, row, k in self.pieces(self.weights(block, panel_k, panel_depth), self._panels):
                storer.store(self._workspace.tile(row, k, piece.rows, piece.cols, self._slot), piece)
            with self._panels.drain():
                for k, depth in self.launch.steps(panel_depth, self.tile_k):
                    with self.l1.fill() as (slot,):
                        self.loader.load(slot, self._workspace.tile(0, k, block.cols, depth, self._slot))
                    yield panel_k + k, depth


class _Fused(_Dequantising):
    def declare(self) -> None:
        tile = Tile("staging", self.tile_n, self.tile_k, self.product.problem.right)
        self.l1 = self.launch.ring(
            "W", self.declare_vector_cores(self.tile_k), self.mover, self.stages, [tile]
        )

    def steps(self, block: SimpleNamespace) -> Steps:
        for tile_k, depth in self.launch.steps(block.depth, self.tile_k, self.first_step):
            for storer, piece, row, k in self.pieces(self.weights(block, tile_k, depth), self.l1):
                storer.move(self.l1.tiles[0].part(piece.rows, piece.cols, row, k), piece)
            yield tile_k, depth


FEEDS: dict[Pipeline, type[Feed]] = {
    "native": _Direct,
    "serial": _Direct,
    "overlapped": _Overlapped,
    "fused": _Fused,
}
