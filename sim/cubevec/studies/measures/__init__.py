"""Figures of a point that are no part of its run. A study asks for one by naming `MEASURE.KEY`."""

from collections.abc import Callable, Mapping
from typing import Any

from cubevec.ops.settings import Job
from cubevec.registry import Registry

Measure = Callable[[Job, Mapping[str, Any]], dict[str, Any]]
"""From a job and the study's options for this measure to JSON data. It runs on a worker."""

MEASURES: Registry[Measure] = Registry("measures", __name__)
