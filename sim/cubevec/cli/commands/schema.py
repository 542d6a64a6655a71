"""`cubevec schema`."""

from typing import Annotated

import typer


def command(kind: Annotated[str, typer.Argument(help="case, chip or study.")]) -> None:
    """Print a file format's JSON Schema, which gives editors completion."""
    from cubevec.api.schema import schema
    from cubevec.report.json_text import json_text

    typer.echo(json_text(schema(kind)), nl=False)
