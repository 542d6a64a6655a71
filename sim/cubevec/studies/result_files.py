"""Results read back from their JSON. A later version may add keys, but never changes or drops one."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from cubevec.analysis.result import SCHEMA_VERSION, RunResult
from cubevec.errors import InputError
from cubevec.importers.case_file import CASES_DIR
from cubevec.reading.bundled import files_in, find_bundled
from cubevec.reading.text import read_text
from cubevec.studies.compare import Comparison

_MAX_BYTES = 64 * 2**20
_AS_WRITTEN = "give the JSON as `run` or `compare` wrote it"
_Stored = TypeVar("_Stored")


def holds_a_run(source: object) -> bool:
    """Whether it names a stored result rather than a case. A bundled name is always the case."""
    if not isinstance(source, str | Path) or find_bundled(str(source), files_in(CASES_DIR)):
        return False
    try:
        path = _file_of(Path(source))
        return path.suffix.lower() == ".json" and "schema_version" in _document(path)
    except (InputError, OSError):
        return False


def read_stored(path: Path) -> RunResult | Comparison:
    """What `run` or `compare` wrote or printed. A folder stands for the result in it."""
    path = _file_of(path)
    document = _document(path)
    version = document.get("schema_version")
    if not isinstance(version, int | float):
        raise InputError(f"{path}: it has no schema_version; give the JSON that `run` or `compare` wrote")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path}: schema_version {version} is newer than this cubevec reads; upgrade cubevec"
        )
    stored = (
        _checked(Comparison, document, path) if "runs" in document else _checked(RunResult, document, path)
    )
    for run in stored.runs if isinstance(stored, Comparison) else [stored]:
        if min(each.time_us for each in (run, *run.stages)) <= 0:
            raise InputError(f"{path}: time_us: must be above 0; {_AS_WRITTEN}")
    return stored


def read_run(path: Path) -> RunResult:
    """The same, where only one run will do."""
    stored = read_stored(path)
    if not isinstance(stored, RunResult):
        raise InputError(f"{path}: it holds a comparison; give the result.json of one run")
    return stored


def _file_of(path: Path) -> Path:
    if not path.is_dir():
        return path
    return path / "comparison.json" if (path / "comparison.json").exists() else path / "result.json"


def _document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path, _MAX_BYTES), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    return document if isinstance(document, dict) else {}


def _checked(stored_type: type[_Stored], document: dict[str, Any], path: Path) -> _Stored:
    try:
        # A dataclass takes its configuration only from a type around it.
        adapter = TypeAdapter(list[stored_type], config=ConfigDict(allow_inf_nan=False))  # type: ignore[valid-type]
        return adapter.validate_python([document])[0]
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"][1:])) or "the result"
        raise InputError(f"{path}: {where}: {fault['msg'].lower()}; {_AS_WRITTEN}") from None
