"""Freeze the checked-out code as a release: in tests/, run `python -m promises.freeze release_2`.

The new folder starts from the hand-written files of the release before it. To cover what the release adds,
extend those files and run this again. Once a release is out, its folder is never edited.
"""

import json
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from command_line import cubevec
from promises.releases import RELEASES, process_in, read
from promises.surface import PARTS

_MADE = ("written", "surface")
_NEVER_READ_BACK = shutil.ignore_patterns("*.png", "*.html", "trace.json")


def freeze(release):
    """The release's written/ and surface/ are made in a scratch copy, and then replace any that it has."""
    by_hand = shutil.ignore_patterns(*_MADE)
    if not release.exists():
        shutil.copytree(RELEASES[-1], release, ignore=by_hand)
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(release, Path(scratch) / "copy", ignore=by_hand)
        for name in _MADE:
            (copy / name).mkdir()
        with process_in(copy) as process:
            for line in read(copy / "calls.yaml")["kept"]:
                finished = process.submit(cubevec, *shlex.split(line)).result()
                assert finished.status == 0, f"{line}: {finished.err}"
            for part in PARTS:
                _write(copy / "surface" / f"{part.__name__}.json", process.submit(part).result())
        for name in _MADE:
            shutil.rmtree(release / name, ignore_errors=True)
            shutil.copytree(copy / name, release / name, ignore=_NEVER_READ_BACK)


def _write(path, entries):
    """A line for each entry keeps the file small."""
    lines = [
        f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in entries.items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    freeze(Path(__file__).parent / sys.argv[1])
