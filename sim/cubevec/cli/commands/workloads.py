"""`cubevec workloads`."""

from typing import Annotated

import typer

import cubevec
from cubevec.cli.options import JsonOption
from cubevec.cli.output import BundledList, show
from cubevec.report.document import Section, TextTable


def command(
    name: Annotated[str | None, typer.Argument(help="A workload whose file to print.")] = None,
    json: JsonOption = False,
) -> None:
    """List the bundled cases, studies and models, or print one as a start for your own."""
    found = cubevec.workloads(name) if name else cubevec.workloads()
    if name and not json:
        typer.echo(found[0].text, nl=False)
        return
    rows = [(each.command, each.name, each.description) for each in found]
    table = TextTable(("command", "name", "what it is"), rows, word_columns=(0, 1, 2))
    show(BundledList("workloads", [each.to_dict() for each in found], [Section("", [table])]), json)
