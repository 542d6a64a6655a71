"""Finished results on disk, so that interrupted work resumes and repeated work is free."""

import hashlib
import json
import logging
import sqlite3
import time
import zlib
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cubevec.errors import InputError
from cubevec.graph.calls import SideBySide
from cubevec.hardware.chip import Chip, cached_for_chip
from cubevec.ops.settings import Job

_LOG = logging.getLogger("cubevec")
_FORMAT_VERSION = 1
_LARGE_FILE_BYTES = 16 * 2**20
_KEPT_S = 30 * 24 * 3600
"""How long the cache keeps the results of a version that is no longer run."""


def job_key(job: Job, with_files: bool = True) -> str:
    """Text that changes whenever the job's outcome could: it covers what files say, not only their names."""
    cases = chain(*job.case.streams) if isinstance(job.case, SideBySide) else [job.case]
    files = [
        value for key, value in chain(*cases) if with_files and key.endswith("_file") and value is not None
    ]
    parts = [
        job.written_out(),
        job.case.schedule.stated(),
        job.cutoff_ps,
        _chip_digest(job.chip),
        [file_digest(Path(file)) for file in files],
    ]
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


@cached_for_chip
def _chip_digest(chip: Chip) -> str:
    return hashlib.sha256(chip.model_dump_json(exclude={"sources"}).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """A hash of what the file holds. A large one is read again only once it has been touched."""
    try:
        status = path.stat()
        if status.st_size < _LARGE_FILE_BYTES:
            return _read_digest(path)
        return _kept_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        return f"unreadable: {error.strerror}"  # the point itself then fails, and says why


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache
def _kept_digest(path: Path, *_stamp: int) -> str:
    return _read_digest(path)


class ResultStore:
    """JSON values by key, in one SQLite file for each version of the code. Processes may share it.

    It only saves time, so a store that breaks is reported once and then done without.
    """

    def __init__(self, version: str, folder: Path | None = None) -> None:
        """Without `folder`, it lives in the user's cache."""
        self._path = (folder or user_cache_path("cubevec") / "results") / (
            f"results-v{_FORMAT_VERSION}-{version[:24]}.sqlite"
        )
        self._database: sqlite3.Connection | None = None
        try:
            self._open()
        except (OSError, sqlite3.Error) as error:
            if folder:
                self.close()
                raise InputError(f"--store {folder}: cannot keep results there: {error}") from None
            self._give_up(error)
        if folder is None:
            self._drop_unused_versions()

    def get(self, key: str) -> str | None:
        """The JSON text stored under `key`."""
        rows = self._execute("SELECT value FROM results WHERE key = ?", key.encode())
        with suppress(zlib.error):  # its checksum finds a damaged value, which is then worked out again
            return zlib.decompress(rows[0][0]).decode() if rows else None
        return None

    def put(self, key: str, text: str) -> None:
        """Once this returns, the value outlives the process."""
        self._execute("REPLACE INTO results VALUES (?, ?)", key.encode(), zlib.compress(text.encode(), 1))

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._connect()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            self.close()
            self._path.unlink()
            self._connect()
        self._path.touch()

    def _connect(self) -> None:
        self._database = sqlite3.connect(self._path, timeout=60, isolation_level=None)
        # The journal alone makes a write atomic under `kill -9`; only a power cut would need a sync.
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)")

    def _execute(self, statement: str, *values: bytes) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall() if self._database else []
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def _give_up(self, error: Exception) -> None:
        _LOG.warning("%s: %s; going on without saving results", self._path, error)
        self.close()
        if _is_damage(error):
            with suppress(OSError):
                self._path.unlink()

    def _drop_unused_versions(self) -> None:
        with suppress(OSError):
            for path in self._path.parent.glob("results-v*.sqlite"):
                if time.time() - path.stat().st_mtime > _KEPT_S:
                    path.unlink()


def _is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
