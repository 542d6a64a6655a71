"""`cubevec workloads`."""

from typing import Annotated

import typer

from cubevec.cli.options import JsonOption


def command(
    name: Annotated[str | None, typer.Argument(help="A workload whose file to print.")] = None,
    json: JsonOption = False,
) -> None:
    """List the bundled cases, studies and models, or print one as a start for your own."""
    from rich.console import Console

    from cubevec.api.workloads import workloads
    from cubevec.report.document import TextTable
    from cubevec.report.json_text import json_text
    from cubevec.report.terminal import render_table

    found = workloads(name) if name else workloads()
    if json:
        typer.echo(
            json_text({"schema_version": 1, "workloads": [each.to_dict() for each in found]}), nl=False
        )
    elif name:
        typer.echo(found[0].text, nl=False)
    else:
        rows = [(each.command, each.name, each.description) for each in found]
        Console().print(
            render_table(TextTable(("command", "name", "what it is"), rows, word_columns=(0, 1, 2)))
        )
