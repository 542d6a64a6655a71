"""One sentence on what bounds a kernel."""

from collections.abc import Sequence
from typing import Any

from cubevec.analysis.bound import bound_of
from cubevec.analysis.words import RESOURCES


def verdict(stages: Sequence[Any]) -> str:
    """The resource with most of the critical path, and the stage where it counts most; or else the top three.

    A stage is anything with a `name`, a `time_us` and a `critical_path_us`.
    """
    time_us = sum(stage.time_us for stage in stages)
    path_us = {name: sum(stage.critical_path_us.get(name, 0) for stage in stages) for name in RESOURCES}
    bound = bound_of(path_us)
    if path_us[bound] < time_us / 2:
        largest = sorted(path_us, key=lambda name: -path_us[name])[:3]
        parts = "; ".join(f"{RESOURCES[name]} {path_us[name] / time_us:.0%}" for name in largest)
        return f"Bound by no one thing; on the critical path: {parts}."
    by_stage_us = dict.fromkeys((stage.name for stage in stages), 0.0)
    for stage in stages:
        by_stage_us[stage.name] += stage.critical_path_us[bound]
    name = max(by_stage_us, key=by_stage_us.__getitem__)
    stands_out = len(by_stage_us) > 1 and by_stage_us[name] > path_us[bound] / 2
    where = f", most of it in the {name} stage" if stands_out else ""
    return f"Bound by {RESOURCES[bound]}: {path_us[bound] / time_us:.0%} of the critical path{where}."
