"""One sentence on what bounds a kernel."""

from collections.abc import Sequence

from cubevec.analysis.result import Stage
from cubevec.analysis.words import RESOURCES


def verdict(stages: Sequence[Stage]) -> str:
    """The resource with most of the critical path, and the stage where it counts most."""
    time_us = sum(stage.time_us for stage in stages)
    path_us = {name: sum(stage.critical_path_us[name] for stage in stages) for name in RESOURCES}
    bound = max(path_us, key=path_us.__getitem__)
    stage = max(stages, key=lambda stage: stage.critical_path_us[bound])
    where = f", most of it in the {stage.name} stage" if len(stages) > 1 else ""
    return f"Bound by {RESOURCES[bound]}: {path_us[bound] / time_us:.0%} of the critical path{where}."
