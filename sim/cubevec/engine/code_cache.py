"""The engine's object code on disk.

A file is one line of JSON, with the format's version, the key and the code's SHA-256, and then the code.
"""

import hashlib
import json
import logging
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from cubevec.engine.code_key import CodeKey

_LOG = logging.getLogger("cubevec")
_FORMAT_VERSION = 1
_NAME_DIGITS = 16
_FOLDERS_OF_VERSION_0_1 = "engine-" + "[0-9a-f]" * 16  # which kept Numba's own cache
_LONGEST_WAIT_S = 180  # for another process to compile; it may have been suspended
_KEPT_S = 30 * 24 * 3600
"""How long the cache keeps the engine of a version that is no longer run."""


class UnusableCodeError(Exception):
    """Why code cannot be read or kept. That costs time, and never a result."""


class CodeCache:
    """The file for one key. Processes may share it, and machines may share its folder."""

    def __init__(self, key: CodeKey) -> None:
        self._key = key
        whole_key = hashlib.sha256(json.dumps(key).encode()).hexdigest()
        self.path = _folder() / f"{_name_start(key.sources)}-{whole_key[:_NAME_DIGITS]}.bin"

    @staticmethod
    def holds_any(source_digest: str) -> bool:
        """Whether these sources were compiled for any machine at all."""
        with suppress(OSError):
            return any(_folder().glob(f"{_name_start(source_digest)}-*.bin"))
        return False

    def read(self) -> bytes | None:
        """The code, checked; or None if none was saved."""
        try:
            with self.path.open("rb") as file:
                _check_private(self.path.parent, self.path.parent.stat())
                _check_private(self.path, os.fstat(file.fileno()))  # its name could be another file's by now
                header, code = file.readline(), file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise UnusableCodeError(f"{self.path}: {error.strerror}") from None
        if header != self._header(code):
            raise UnusableCodeError(f"{self.path} is damaged, or was made for another machine or version")
        with suppress(OSError):
            os.utime(self.path)
        self._drop_unused_files()
        return code

    def prepare_folder(self) -> None:
        """Make the folder, and see that code can be kept there."""
        folder = self.path.parent
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _check_private(folder, folder.stat())
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UnusableCodeError(f"{folder}: {error.strerror}") from None

    @contextmanager
    def turn_to_compile(self) -> Iterator[None]:
        """Wait for any process that compiles this code. That only saves work, so it may go on without."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path.with_suffix(".lock"))
        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):  # a wait that is too long, or a disk without locks
                try:
                    held.enter_context(lock.acquire(timeout=0))
                except Timeout:
                    _LOG.warning("Waiting for another process, which is compiling the engine.")
                    held.enter_context(lock.acquire(timeout=_LONGEST_WAIT_S))
            yield

    def write(self, code: bytes) -> None:
        """The file appears whole or not at all, and only its owner can read or change it."""
        try:
            handle, partial = tempfile.mkstemp(".part", self.path.name, self.path.parent)
            try:
                with os.fdopen(handle, "wb") as file:
                    file.write(self._header(code) + code)
                Path(partial).replace(self.path)
            finally:
                Path(partial).unlink(missing_ok=True)
        except OSError as error:
            raise UnusableCodeError(f"{self.path}: {error.strerror}") from None
        finally:
            self._drop_unused_files()

    def _header(self, code: bytes) -> bytes:
        digest = hashlib.sha256(code).hexdigest()
        fields = {"format": _FORMAT_VERSION, "key": self._key._asdict(), "code_sha256": digest}
        return json.dumps(fields).encode() + b"\n"

    def _drop_unused_files(self) -> None:
        """Other engines, and the locks and half-written files that processes left behind."""
        with suppress(OSError):
            for path in self.path.parent.glob("engine-v*"):
                if _is_stale(path) and path != self.path:
                    path.unlink()
            for folder in filter(_is_stale, self.path.parent.parent.glob(_FOLDERS_OF_VERSION_0_1)):
                shutil.rmtree(folder)


def _folder() -> Path:
    """One of its own, since the folder around it may be shared, or writable by the user's group."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / "cubevec-engines"
    return user_cache_path("cubevec") / "engines"


def _name_start(source_digest: str) -> str:
    return f"engine-v{_FORMAT_VERSION}-{source_digest[:_NAME_DIGITS]}"


def _is_stale(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _KEPT_S


def _check_private(path: Path, status: os.stat_result) -> None:
    """Whoever can write the code can run anything as this user."""
    if os.name != "posix":  # Windows reports neither owners nor these bits
        return
    if status.st_uid != os.geteuid():
        raise UnusableCodeError(f"{path} belongs to another user")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise UnusableCodeError(f"{path} can be written by other users")
