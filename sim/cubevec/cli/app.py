"""The `cubevec` program: finds the commands, and turns errors into messages and exit statuses."""

import atexit
import functools
import gc
import importlib
import inspect
import logging
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from cubevec.cli import commands
from cubevec.errors import CubevecError
from cubevec.plugin_loader import blame, load_plugin

_FIRST_IN_HELP = ["run", "compare", "explain", "study", "sweep", "tune", "model"]
_NEVER_SIMULATE = ("chips", "formats", "workloads")

PluginOption = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file with your own kernel or tile order."),
]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"cubevec {version('cubevec')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulate kernels on cube/vector AI accelerators: how long they take, why, and what would help."""


def _with_plugin_option(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def load_and_run(*, plugin: list[Path] | None, **arguments: Any) -> None:
        for file in plugin or ():
            load_plugin(file)
        command(**arguments)

    option = inspect.Parameter(
        "plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PluginOption
    )
    signature = inspect.signature(command)
    load_and_run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    load_and_run.__annotations__ = command.__annotations__ | {"plugin": PluginOption}
    return load_and_run


def _add_commands() -> None:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(names, key=lambda name: [*_FIRST_IN_HELP, name].index(name)):
        command = importlib.import_module(f"{commands.__name__}.{name}").command
        app.command(name)(command if name in _NEVER_SIMULATE else _with_plugin_option(command))


_add_commands()


def main() -> None:
    """Run the command line. Bad input exits with status 2."""
    # Imports make many lasting objects and no garbage; looking for it, then and at exit, is a quarter of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("cubevec")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        app(prog_name="cubevec")
    except CubevecError as error:
        _refuse(str(error))
    except Exception as error:
        if place := blame(error):
            _refuse(f"{place}: {type(error).__name__}: {error}")
        if isinstance(error, OSError) and error.strerror:  # standard output on a full disk, for one
            _refuse(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        raise


def _refuse(message: str) -> None:
    typer.echo(f"error: {message}", err=True)
    sys.exit(2)
