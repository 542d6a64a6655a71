"""Users' files as text, whatever encoding they were saved in."""

import re
from pathlib import Path

from cubevec.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]*\d([eE][+-]?\d+)?%?\s*")


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text, without a byte-order mark and with every line ending as a newline."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // 2**20} MiB")
    text = _decode(raw)
    if text is None:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(raw: bytes) -> str | None:
    try:
        if b"\0" not in raw:
            return raw.decode()
    except UnicodeDecodeError:
        pass
    from charset_normalizer import from_bytes

    best = from_bytes(raw, cp_isolation=_ENCODINGS).best()
    return None if best is None else str(best)


def shield_formula(cell: str) -> str:
    """`cell`, after an apostrophe where a spreadsheet would run it as a formula."""
    return "'" + cell if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unshield_formula(cell: str) -> str:
    """The inverse of `shield_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
