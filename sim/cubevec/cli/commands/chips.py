"""`cubevec chips`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cubevec.cli.options import JsonOption

if TYPE_CHECKING:
    from cubevec.api.chips import ChipFigure


def command(
    name: Annotated[str | None, typer.Argument(help="A bundled chip or a chip file to show in full.")] = None,
    json: JsonOption = False,
) -> None:
    """List the bundled chips, or show one with the origin of each figure."""
    from rich.console import Console

    from cubevec.api.chips import chips
    from cubevec.report.document import Bullets, Code, Section, TextTable
    from cubevec.report.json_text import json_text
    from cubevec.report.terminal import render_report, render_table

    found = chips(name) if name else chips()
    if json:
        typer.echo(json_text({"schema_version": 1, "chips": [chip.to_dict() for chip in found]}), nl=False)
    elif name:
        (chip,) = found
        figures = Code("\n".join(map(_line, chip.figures)))
        sources = Bullets([f"{key}: {source}" for key, source in chip.sources.items()])
        sections = [Section("", [figures]), Section("Sources", [sources])]
        Console().print(render_report(chip.name, "", sections, chip.description))
    else:
        headers = ("chip", "cores", "MHz", "BF16 TFLOP/s", "L2 MiB", "HBM GB/s", "GiB")
        table = [
            (
                chip.name,
                "+".join(map(str, chip.cores.values())),
                *(f"{x:g}" for x in (chip.clock_mhz, round(chip.peak_tflops["bf16"]), chip.l2_mib)),
                *(f"{x:g}" for x in (chip.hbm_gb_s, chip.hbm_gib)),
            )
            for chip in found
        ]
        Console().print(render_table(TextTable(headers, table)))


def _line(figure: "ChipFigure") -> str:
    value = f"{figure.value:g}" if isinstance(figure.value, float) else figure.value
    origin = "; ".join(filter(None, (figure.origin, figure.source, figure.note)))
    return f"{figure.key} = {value}" + f"  ({origin})" * bool(origin)
