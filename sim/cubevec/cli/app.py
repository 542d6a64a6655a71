"""The `cubevec` program: finds the commands, and turns errors into messages and exit statuses."""

import importlib
import logging
import pkgutil
import sys

import typer

from cubevec.cli import commands
from cubevec.errors import CubevecError

_FIRST_IN_HELP = ["run", "compare", "explain", "study", "sweep", "tune", "model"]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Simulate kernels on cube/vector AI accelerators: how long they take, why, and what would help."""


def _add_commands() -> None:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(names, key=lambda name: [*_FIRST_IN_HELP, name].index(name)):
        app.command(name)(importlib.import_module(f"{commands.__name__}.{name}").command)


_add_commands()


def main() -> None:
    """Run the command line. Bad input exits with status 2."""
    log = logging.getLogger("cubevec")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="cubevec")
    except CubevecError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
