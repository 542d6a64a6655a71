"""JSON documents: the same bytes for the same input."""

import json
from typing import Any

from cubevec.result import Result


def json_text(data: Any) -> str:
    """A result or plain data, ending in a newline."""
    return json.dumps(data.to_dict() if isinstance(data, Result) else data, indent=2, allow_nan=False) + "\n"
