"""What CATLASS's headers accept, and which of its policies a schedule is (hicann/catlass, August 2026)."""

from cubevec.hardware.core import BufferUse
from cubevec.ops.settings import Job
from cubevec.ops.spaces.space import Point
from cubevec.studies.tune.rules import Rules

_ALIGNMENT_BITS = 32 * 8  # TileShapeAlignChecker, in gemm/helper.hpp
_MX_DEPTH = 64
_MOST_SIDE = 4096
_TILE_KEYS = ("tile_m", "tile_n", "tile_k", "l0_m", "l0_n", "l0_k")


class CatlassRules(Rules):
    """A2 has a policy for each kind of kernel. The 950 has the templates on `tla` shapes."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        result, vector = (
            self.chip.cube_core.buffer_for("accumulator"),
            self.chip.vector_core.buffer_for("vector"),
        )
        self.uses_tla = self.chip.cube_core.find_path(result, vector) is not None
        """A chip whose cube writes straight to the vector cores' buffer is of the 950's generation."""
        self.is_mx = self.left.scale == "ue8m0"
        self.is_w4a4 = self.left.element == "int4" and not self.uses_tla
        self.is_grouped = self.case.op == "grouped_matmul"
        if not self.uses_tla:
            step = _ALIGNMENT_BITS // min(self.left.bits, self.right.bits)
            self.sizes = dict.fromkeys(("tile_m", "tile_n"), range(step, _MOST_SIDE, step))

    def implied(self, point: Point) -> Point:
        """One result buffer; and only A2's policies preload, but not that of split-K."""
        plain = self.uses_tla or point.get("split_k", 1) > 1
        return {"accumulators": 1} | ({"preload": False} if plain else {})

    def allows(self, point: Point) -> bool:
        """Whether some policy has these settings, and its static assertions hold."""
        splits, streams = point.get("split_k", 1) > 1, point.get("stream_k", False)
        preloads = point.get("preload", not (self.uses_tla or splits))
        depth = _MX_DEPTH if self.is_mx else _ALIGNMENT_BITS // min(self.left.bits, self.right.bits)
        return (
            super().allows(point)
            and all(point.get(key, value) == value for key, value in self.implied(point).items())
            and point.get("stages", 2) == point.get("l0_stages", 2) == 2
            and point.get("pipeline") not in ("slabs", "planes")
            and point.get("order") not in ("banded", "diagonal")
            and all(point.get(key, 0) % depth == 0 for key in ("tile_k", "l0_k"))
            and (preloads or not point.get("shuffle_k"))
            and (preloads or self.uses_tla or not streams)
            and not ((self.is_grouped or self.is_w4a4) and (splits or streams))
            and (preloads or not self.is_w4a4)
            and (not point.keys() >= set(_TILE_KEYS) or self._tiles_fit(point))
        )

    def _tiles_fit(self, point: Point) -> bool:
        """The headers count whole tiles, even where the matrix is smaller."""
        m, n, k, l0_m, l0_n, l0_k = (point[key] for key in _TILE_KEYS)
        # Only the MX and W4A4 policies count an element as less than a byte. Both keep scales in L1 too.
        least_bits = 4 if self.is_mx or self.is_w4a4 else 8
        a_bits, w_bits = (max(least_bits, each.bits) for each in (self.left, self.right))
        scale_bits = (m + n) * k // 32 * 8 if self.is_mx else n * 64 if self.is_w4a4 else 0
        needed_bits: dict[BufferUse, int] = {
            "staging": 2 * (k * (m * a_bits + n * w_bits) + scale_bits),
            "left": 2 * l0_k * m * a_bits,
            "right": 2 * l0_k * n * w_bits,
            "accumulator": m * n * 32,
        }
        fits = all(bits <= 8 * self.chip.cube_core.capacity_bytes(use) for use, bits in needed_bits.items())
        return fits and (l0_m, l0_n) == (m, n) and l0_k <= k

    def policy(self, schedule: Point) -> str:
        """The dispatch policy of a schedule that is allowed."""
        unit_flag, shuffle_k = (str(schedule[key]).lower() for key in ("unit_flag", "shuffle_k"))
        if self.is_mx:
            return f"MmadMx<ArchTag, {unit_flag}, 1>"  # a step loads its own scales
        if self.uses_tla:
            return f"MmadPingpong<ArchTag, {unit_flag}>"
        if not schedule["preload"]:
            return f"MmadAtlasA2Pingpong<{unit_flag}>"
        if schedule.get("stream_k"):
            return f"MmadAtlasA2Streamk<{unit_flag}, {shuffle_k}>"
        stages = "1, 2, 2, 2, 1"  # preloaded, L1, L0A, L0B and L0C
        if self.is_w4a4:
            return f"MmadAtlasA2W4A4MatmulPerTokenPerChannelDequant<{stages}, {unit_flag}, {shuffle_k}>"
        if schedule["cast_on"] == "vector":
            return f"MmadAtlasA2PreloadAsyncWithCallback<{stages}, {unit_flag}, {shuffle_k}>"
        if self.is_grouped:
            return f"MmadAtlasA2PreloadAsync<{stages}, {unit_flag}, {shuffle_k}>"
        return f"MmadAtlasA2Preload<{unit_flag}, {shuffle_k}>"
