"""`cubevec schema`."""

from typing import Annotated

import typer

import cubevec
from cubevec.report.json_text import json_text


def command(kind: Annotated[str, typer.Argument(help="case, chip, study or model.")]) -> None:
    """Print a file format's JSON Schema, which gives editors completion."""
    typer.echo(json_text(cubevec.schema(kind)), nl=False)
