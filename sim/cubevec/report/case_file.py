"""A result's inputs as a case file, and as a command. Either repeats the run from any folder."""

import shlex
import textwrap
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any

import yaml

from cubevec.errors import InputError
from cubevec.graph.result import WorkloadResult
from cubevec.importers.case_file import FUNCTION_KEY
from cubevec.plugin_loader import loaded_files
from cubevec.report.document import Part, Section, Verbatim
from cubevec.studies.differences import NOT_INPUTS
from cubevec.studies.repeating import CASE_FILE, located_case, self_contained


def case_file(case: Mapping[str, Any], schedule: Mapping[str, Any] | None = None) -> str:
    """As YAML, with that schedule stated. Plugins are named in a comment, since a file never loads one."""
    settings = _settings(case, schedule)
    is_flat = not any(isinstance(value, dict | list) for value in settings.values())  # it would be one line
    text = yaml.safe_dump(
        settings,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=False if is_flat else None,
        width=100,
    )
    plugins = shlex.join(_plugin_options())
    return textwrap.indent(f"Run this with {plugins}\n", "# ") + text if plugins else text


def run_command(case: Mapping[str, Any], schedule: Mapping[str, Any] | None = None) -> Verbatim:
    """The same for a POSIX shell."""
    words, settings = ["cubevec", "run", *_plugin_options()], _settings(case, schedule)
    if function := settings.pop(FUNCTION_KEY, None):
        file, _, name = function.rpartition(":")
        words.append(f"{Path(file).resolve()}:{name}")
        settings |= settings.pop("schedule", {})
    for key, value in settings.items():
        if key not in NOT_INPUTS:
            # Outside a list, YAML would put a plain value on lines of its own.
            listed = yaml.safe_dump(
                [value], sort_keys=False, allow_unicode=True, default_flow_style=True, width=inf
            )
            words += ["--set", f"{key}={listed.strip()[1:-1]}"]
    return Verbatim(shlex.join(words))


def command_part(result: WorkloadResult) -> Part:
    """The command that repeats it, or why there is none."""
    if not result.case:
        return "This result does not hold its settings."
    try:
        return run_command(located_case(result), result.schedule)
    except InputError as error:
        return f"It cannot be repeated from here: {error}"


def repeat_section(result: WorkloadResult) -> Section:
    """For a page that lies beside the result's case file."""
    as_file = f"These are the same inputs as a file, which lies beside this page as {CASE_FILE}."
    parts = [
        "This command works from any folder.",
        command_part(result),
        as_file,
        Verbatim(inputs_text(result)),
    ]
    return Section("Repeat this run", parts)


def inputs_text(result: WorkloadResult) -> str:
    """The case file that repeats it."""
    return case_file(located_case(result), result.schedule)


def _settings(case: Mapping[str, Any], schedule: Mapping[str, Any] | None) -> dict[str, Any]:
    return self_contained(case) | ({"schedule": dict(schedule)} if schedule else {})


def _plugin_options() -> list[str]:
    return [word for file in loaded_files() for word in ("--plugin", str(file))]
