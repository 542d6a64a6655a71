"""Which schedules of one job a real kernel can express: what all targets share, then Triton and vLLM."""

from collections.abc import Iterable, Sequence
from math import gcd

from cubevec.errors import InputError
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.operand_types import operand_types
from cubevec.ops.settings import Job
from cubevec.ops.spaces.space import Point

_MOST_INT4_DEPTH = 256  # 64 rows of twice that would pass the 48 KiB of shared memory that it may ask for


class Rules:
    """They are asked about parts of a schedule as well as whole ones."""

    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, ProductCase)
        self.case, self.chip = job.case, job.chip
        operands = operand_types(job.case, job.chip, job.case.schedule)
        self.left, self.right = (operand.multiplied for operand in operands)
        self.sizes: dict[str, Sequence[int]] = {}
        """The legal values of those keys whose usual ones may all be illegal."""

    def allows(self, point: Point) -> bool:
        """Whether the kernel can express these keys."""
        return all(point[key] in legal for key, legal in self.sizes.items() if key in point)

    def implied(self, point: Point) -> Point:
        """What the kernel fixes once these keys are chosen."""
        return {}

    def nearest_sizes(self, keys: Iterable[str], point: Point) -> Point:
        """For each of these keys, the least legal value that covers the point's, or else the largest."""
        legal = {key: self.sizes[key] for key in keys if key in self.sizes}
        return {
            key: next((size for size in sizes if size >= point[key]), sizes[-1])
            for key, sizes in legal.items()
        }


class TritonRules(Rules):
    """A plain kernel around `tl.dot`."""

    def allows(self, point: Point) -> bool:
        """Sides and warps are powers of two, and a product is at least 32 bytes deep."""
        sides = [point.get(key, 16) for key in ("tile_m", "tile_n", "tile_k")]
        return (
            super().allows(point)
            and all(side >= 16 and side.bit_count() == 1 for side in sides)
            and point.get("tile_k", 64) * self.left.bits >= 256
            and point.get("warps", 4).bit_count() == 1
            and point.get("order", "row") in ("row", "column", "banded")
            and point.get("cluster_m", 1) == point.get("cluster_n", 1) == 1
            and (point.get("pipeline") == "fused" or not point.get("swap_operands"))
            and not (point.get("stream_k") or point.get("persistent"))
        )


class VllmRules(TritonRules):
    """The kernels of vLLM 0.35's fused_moe.py, and the CUDA kernel that reads the same config."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if getattr(self.case, "tokens", None) is None:
            raise InputError(
                "--emit vllm: its file is keyed by the number of tokens; "
                "tune op=grouped_matmul with tokens, experts and top_k"
            )
        weights, group = self.case.w_dtype, self.case.w_dtype.block_cols
        if weights.block_rows > 1 and group >= 32:  # a step takes one scale, so vLLM clamps a deeper one
            most = max(32, min(weights.block_rows, group))
            self.sizes["tile_k"] = [2**power for power in range(5, most.bit_length())]
        elif weights.element == "int4" and group in (32, 64, 128):
            # Few tokens go to moe_wna16_gemm. Its step is whole groups, and divides the k of both products.
            both = gcd(self.case.k, self.case.n // 2)
            depths = [group * groups for groups in (1, 2, 4, 8) if both % (group * groups) == 0]
            if not depths:
                raise InputError(
                    f"--emit vllm: its INT4 kernel needs k ({self.case.k}) and the expert's width, n / 2 "
                    f"({self.case.n // 2}), to be whole groups of {group}; split the experts over fewer chips"
                )
            self.sizes |= {
                "tile_k": [depth for depth in depths if depth <= _MOST_INT4_DEPTH],
                "tile_m": (16, 32, 64),
            }

    def allows(self, point: Point) -> bool:
        """Weights are converted in the loop, and K is never split."""
        converts_in_loop = point.get("pipeline", "native") in ("native", "fused")
        return super().allows(point) and converts_in_loop and point.get("split_k", 1) == 1
