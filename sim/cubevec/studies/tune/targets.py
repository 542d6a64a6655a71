"""The kernels that `--emit` writes for, and which schedules each can express."""

from collections.abc import Callable
from dataclasses import dataclass

from cubevec.errors import InputError
from cubevec.hardware.style import load_style
from cubevec.ops.settings import Job
from cubevec.registry import Registry
from cubevec.studies.tune.space import Point


@dataclass(frozen=True)
class Target:
    """`allows` is asked about parts of a schedule as well as whole ones."""

    name: str
    ops: tuple[str, ...]
    style: str
    allows: Callable[[Point], bool]
    by_tokens: bool = False
    """Its file is keyed by the number of tokens."""

    def styled(self, job: Job) -> Job:
        """The job in this target's style, unless it states another of the same family."""
        if job.case.op not in self.ops:
            raise InputError(f"--emit {self.name}: is for op {' or '.join(self.ops)}, not {job.case.op}")
        if self.by_tokens and getattr(job.case, "tokens", None) is None:
            raise InputError(f"--emit {self.name}: needs the batch size; state tokens, experts and top_k")
        style = job.case.schedule.style
        if load_style(style or job.chip.style).main_loop != load_style(self.style).main_loop:
            raise InputError(
                f"--emit {self.name}: style {style or job.chip.style} of {job.chip.name} is another kind of "
                "kernel; catlass is for Ascend chips, and triton and vllm are for GPUs"
            )
        for key, value in job.case.schedule.stated().items():
            if not self.allows({key: value}):
                raise InputError(f"--emit {self.name}: cannot express {key} = {value}; remove one of the two")
        return job if style else job.scheduled({"style": self.style})


def _triton_allows(point: Point) -> bool:
    sides = [point.get(key, 16) for key in ("tile_m", "tile_n", "tile_k")]
    return (
        all(side >= 16 and side.bit_count() == 1 for side in sides)
        and point.get("order", "row") in ("row", "column", "banded")
        and point.get("cluster_m", 1) == point.get("cluster_n", 1) == 1
        and (point.get("pipeline") == "fused" or not point.get("swap_operands"))
        and not (point.get("stream_k") or point.get("persistent"))
    )


def _vllm_allows(point: Point) -> bool:
    converts_in_loop = point.get("pipeline", "native") in ("native", "fused")
    return _triton_allows(point) and converts_in_loop and point.get("split_k", 1) == 1


def _catlass_allows(point: Point) -> bool:
    return point.get("stages", 2) == 2 and point.get("order") not in ("banded", "diagonal")


TARGETS: Registry[Target] = Registry("--emit")
for _target in (
    Target("triton", ("matmul", "grouped_matmul"), "triton", _triton_allows),
    Target("vllm", ("grouped_matmul",), "triton", _vllm_allows, by_tokens=True),
    Target("catlass", ("matmul", "grouped_matmul"), "catlass", _catlass_allows),
):
    TARGETS.add(_target.name, _target)
