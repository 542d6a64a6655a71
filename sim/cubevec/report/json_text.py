"""JSON documents: the same bytes for the same input."""

import json
from typing import Any


def json_text(document: Any) -> str:
    """The document, ending in a newline."""
    return json.dumps(document, indent=2, allow_nan=False) + "\n"
