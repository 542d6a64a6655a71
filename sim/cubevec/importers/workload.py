"""The one way from what a user names to a Workload, whatever its kind."""

from collections.abc import Mapping
from typing import Any

from cubevec.errors import errors_from
from cubevec.graph.workload import CaseWorkload, Workload
from cubevec.importers.case_file import FUNCTION_KEY, TRACE_KEY, CaseSource, overridden
from cubevec.ops.settings import resolve


def load_workload(source: CaseSource = None, overrides: Mapping[str, Any] | None = None) -> Workload:
    """A bundled workload, a file or a mapping, with `overrides`, checked."""
    return resolve_workload(*overridden(source, overrides))


def resolve_workload(settings: Mapping[str, Any], source: str = "") -> Workload:
    """The same for flat settings. Every fault starts with `source`."""
    if names_a_program(settings):
        from cubevec.importers.program import resolve_program

        with errors_from(source):
            return resolve_program(settings, source)
    if not names_a_model(settings):
        return CaseWorkload.of(resolve(settings, source))
    from cubevec.importers.models.settings import resolve_model  # a case is spared the import

    with errors_from(source):
        return resolve_model(settings, source)


def names_a_model(settings: Mapping[str, Any]) -> bool:
    """Whether these settings describe a step of a model rather than one op."""
    is_model = settings.get("model") is not None and settings.get("op") in (None, "model")
    return is_model and not names_a_program(settings)


def names_a_program(settings: Mapping[str, Any]) -> bool:
    """Whether they describe a user's function or a profiler trace."""
    return settings.get(FUNCTION_KEY) is not None or settings.get(TRACE_KEY) is not None
