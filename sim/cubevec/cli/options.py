"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

CaseArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[CASE]", help="A case file or a bundled workload; optional if --set gives everything."
    ),
]
ChipOption = Annotated[str | None, typer.Option("--chip", help="A bundled chip or a chip file.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a case or schedule key, or chip.KEY. Repeatable."
    ),
]
EngineOption = Annotated[
    str, typer.Option("--engine", help="auto, simpy or compiled. All give the same result.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
OutOption = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="DIR", help="Write the report's files here.")
]


def overrides(chip: str | None, assignments: list[str] | None) -> dict[str, Any]:
    """`--set` and `--chip` as settings."""
    from cubevec.importers.case_file import parse_assignments

    return parse_assignments(assignments or ()) | ({"chip": chip} if chip else {})
