"""`cubevec chips`."""

from typing import Annotated, Any

import typer

import cubevec
from cubevec.cli.options import JsonOption
from cubevec.cli.output import BundledList, show
from cubevec.report.document import Bullets, Section, TextTable, Verbatim

_STATED, _ASSUMED = "", "Assumed, since the file leaves them out"
_OPTIONAL = "Optional keys, at their defaults"


def command(
    name: Annotated[str | None, typer.Argument(help="A bundled chip or a chip file to show in full.")] = None,
    json: JsonOption = False,
) -> None:
    """List the bundled chips, or show one with the origin of each figure."""
    found = cubevec.chips(name) if name else cubevec.chips()
    items = [chip.to_dict() for chip in found]
    if name:
        (chip,) = found
        sources = Bullets([f"{key}: {source}" for key, source in chip.sources.items()])
        lines: dict[str, list[str]] = {_STATED: [], _ASSUMED: [], _OPTIONAL: []}
        for figure in chip.figures:
            lines[_heading(figure)].append(_line(figure))
        sections = [Section(heading, [Verbatim("\n".join(own))]) for heading, own in lines.items() if own]
        sections += [Section("Sources", [sources])] if chip.sources else []
        show(BundledList("chips", items, sections, chip.name, chip.description), json)
    else:
        headers = ("chip", "cores", "MHz", "BF16 TFLOP/s", "L2 MiB", "HBM GB/s", "GiB")
        show(BundledList("chips", items, [Section("", [TextTable(headers, list(map(_row, found)))])]), json)


def _row(chip: Any) -> list[str]:
    figures = (chip.clock_mhz, round(chip.peak_tflops["bf16"]), chip.l2_mib, chip.hbm_gb_s, chip.hbm_gib)
    return [chip.name, "+".join(map(str, chip.cores.values())), *(f"{figure:g}" for figure in figures)]


def _heading(figure: Any) -> str:
    if figure.origin != "assumed":
        return _STATED
    return _OPTIONAL if figure.note == "the default" else _ASSUMED


def _line(figure: Any) -> str:
    value = f"{figure.value:g}" if isinstance(figure.value, float) else figure.value
    origin = "; ".join(filter(None, (figure.origin, figure.source, figure.note)))
    return (
        f"{figure.key} = {value}  ({origin})"
        if origin and _heading(figure) != _OPTIONAL
        else f"{figure.key} = {value}"
    )
