"""Output files that appear whole or not at all."""

import os
from pathlib import Path

from cubevec.errors import InputError


def write_file(path: Path, content: str | bytes) -> Path:
    """Write `content` beside `path`, then move it into place. Missing folders are made."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
    return path


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
