"""Users' files as text, whatever encoding they were saved in."""

import logging
import re
from pathlib import Path

from cubevec.errors import InputError, LimitError

_LOG = logging.getLogger("cubevec")
_CODE_PAGES = {"gb18030": "GBK", "cp1252": "Windows-1252"}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", *_CODE_PAGES]
_NOT_ASCII = re.compile(rb"[\w (]{0,12}[\x80-\xff][^,;\t\r\n]{0,20}")
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]*\d([eE][+-]?\d+)?%?\s*")


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text, without a byte-order mark and with every line ending as a newline."""
    return _decode(read_bytes(path, max_bytes), path).replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """The whole file, which may be a pipe."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise LimitError(f"{path}: larger than the limit of {max_bytes // 2**20} MiB")
    return raw


def _decode(raw: bytes, path: Path) -> str:
    try:
        if b"\0" not in raw:
            return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    from charset_normalizer import from_bytes

    guesses = list(from_bytes(raw, cp_isolation=_ENCODINGS))
    if not guesses:
        raise InputError(f"{path}: not a text file, or in an unknown encoding; save it as UTF-8")
    rivals = [guess.encoding for guess in guesses if guess.encoding in _CODE_PAGES]
    if len(rivals) > 1 and (word := _NOT_ASCII.search(raw)):
        taken, other = (f"'{word[0].decode(name, 'replace')}' in {_CODE_PAGES[name]}" for name in rivals)
        _LOG.warning(
            "%s: its encoding is unsure: read as %s, it may be %s; save it as UTF-8", path, taken, other
        )
    return str(guesses[0]).removeprefix("\ufeff")


def shield_formula(cell: str) -> str:
    """`cell`, after an apostrophe where a spreadsheet would run it as a formula."""
    return "'" + cell if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unshield_formula(cell: str) -> str:
    """The inverse of `shield_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
