"""Results read back from their JSON. A later version may add keys, but never changes or drops one."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from cubevec.analysis.result import SCHEMA_VERSION, RunResult
from cubevec.errors import InputError
from cubevec.spec.text import read_text
from cubevec.studies.compare import Comparison

_MAX_BYTES = 64 * 2**20
_Stored = TypeVar("_Stored")


def holds_a_run(source: object) -> bool:
    """Whether it names a stored result rather than a case."""
    if not isinstance(source, str | Path) or Path(source).suffix.lower() != ".json":
        return False
    try:
        return "schema_version" in _document(Path(source))
    except InputError:
        return False


def read_stored(path: Path) -> RunResult | Comparison:
    """What `run` or `compare` wrote or printed. A folder stands for the result in it."""
    if path.is_dir():
        path = path / "comparison.json" if (path / "comparison.json").exists() else path / "result.json"
    document = _document(path)
    version = document.get("schema_version")
    if not isinstance(version, int):
        raise InputError(f"{path}: it has no schema_version; give the JSON that `run` or `compare` wrote")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path}: schema_version {version} is newer than this cubevec reads; upgrade cubevec"
        )
    return _checked(Comparison, document, path) if "runs" in document else _checked(RunResult, document, path)


def read_run(path: Path) -> RunResult:
    """The same, where only one run will do."""
    stored = read_stored(path)
    if not isinstance(stored, RunResult):
        raise InputError(f"{path}: it holds a comparison; give the result.json of one run")
    return stored


def _document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path, _MAX_BYTES), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    return document if isinstance(document, dict) else {}


def _checked(stored_type: type[_Stored], document: dict[str, Any], path: Path) -> _Stored:
    try:
        return TypeAdapter(stored_type).validate_python(document)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the result"
        raise InputError(
            f"{path}: {where}: {fault['msg'].lower()}; give the JSON as `run` or `compare` wrote it"
        ) from None
