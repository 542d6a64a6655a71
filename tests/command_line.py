"""The `cubevec` program, run in this process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from cubevec.cli.app import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def cubevec(*arguments, **settings):
    """Keyword arguments become `--set key=value`."""
    words = [
        *map(str, arguments),
        *(word for key, value in settings.items() for word in ("--set", f"{key}={value}")),
    ]
    out, err = io.StringIO(), io.StringIO()
    with mock.patch.object(sys, "argv", ["cubevec", *words]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            return Finished(stop.code, out.getvalue(), err.getvalue())
    return Finished(0, out.getvalue(), err.getvalue())
