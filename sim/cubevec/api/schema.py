"""`cubevec.schema`."""

from typing import Any

from cubevec.importers.json_schemas import json_schema


def schema(kind: str) -> dict[str, Any]:
    """The JSON Schema of a `case`, `chip`, `study` or `model` file."""
    return json_schema(kind)
