"""The kernels that `--emit` writes for, and how a search keeps to what each can express."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cubevec.errors import InputError
from cubevec.hardware.style import load_style
from cubevec.ops.settings import Job
from cubevec.ops.spaces.space import Point, SearchAxis, Space
from cubevec.registry import Registry
from cubevec.studies.tune.catlass_rules import CatlassRules
from cubevec.studies.tune.rules import Rules, TritonRules, VllmRules


@dataclass(frozen=True)
class Target:
    """A kind of kernel, and its rules for any one job."""

    name: str
    ops: tuple[str, ...]
    style: str
    rules: Callable[[Job], Rules]

    def styled(self, job: Job) -> Job:
        """The job in this target's style, unless it states another of the same family."""
        if job.case.op not in self.ops:
            raise InputError(f"--emit {self.name}: is for op {' or '.join(self.ops)}, not {job.case.op}")
        style, stated = job.case.schedule.style, job.case.schedule.stated()
        if load_style(style or job.chip.style).main_loop != load_style(self.style).main_loop:
            raise InputError(
                f"--emit {self.name}: style {style or job.chip.style} of {job.chip.name} is another kind of "
                "kernel; catlass is for Ascend chips, and triton and vllm are for GPUs"
            )
        rules = self.rules(job)
        for key, value in stated.items():
            if not rules.allows({key: value}):
                raise InputError(f"--emit {self.name}: cannot express {key} = {value}; remove one of the two")
        return job.scheduled({"style": self.style} | rules.implied(stated) | stated)

    def fitted(self, space: Space, job: Job, default: Point, is_own: bool) -> Space:
        """The space with what each choice implies. Sizes that the user did not give move to legal ones."""
        rules, stated = self.rules(job), job.case.schedule.stated()

        def options(axis: SearchAxis, point: Point) -> list[Point]:
            fitted = []
            for option in axis.options(point):
                implied = {key: value for key, value in rules.implied(option).items() if key not in stated}
                free = [key for key in axis.keys if key not in stated and not is_own]
                fitted.append(implied | option | rules.nearest_sizes(free, default | option))
            return fitted

        def keys(axis: SearchAxis) -> tuple[str, ...]:
            return (*axis.keys, "preload") if "split_k" in axis.keys else axis.keys

        whole = Space(
            tuple(SearchAxis(keys(axis), partial(options, axis), axis.leading) for axis in space.axes)
        )
        return whole if is_own else whole.narrowed(rules.allows, stated)


TARGETS: Registry[Target] = Registry("--emit")
for _target in (
    Target("triton", ("matmul", "grouped_matmul"), "triton", TritonRules),
    Target("vllm", ("grouped_matmul",), "triton", VllmRules),
    Target("catlass", ("matmul", "grouped_matmul"), "catlass", CatlassRules),
):
    TARGETS.add(_target.name, _target)
