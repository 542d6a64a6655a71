"""`cubevec sweep`."""

import re
from typing import Annotated, Any

import typer

from cubevec.cli.grid_options import (
    FormatOption,
    GridOutOption,
    SectionOption,
    VaryOption,
    as_keywords,
    check_output,
    deliver,
    varied,
)
from cubevec.cli.options import ChipOption, EngineOption, JsonOption, SetOption, overrides
from cubevec.cli.progress import progress_bar
from cubevec.cli.reporting import PlotFormatOption
from cubevec.cli.work_options import NoStoreOption, SchedulerOption, StoreOption, WorkersOption, store_choice

_NAMED = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_OUTER_COMMA = re.compile(r",(?![^(]*\))")


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


def command(
    case: Annotated[
        str | None,
        typer.Argument(help="A case or study, bundled or a file; optional if --set gives everything."),
    ] = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    vary: VaryOption = None,
    together: Annotated[
        list[str] | None, _option("--together", "KEY,KEY", "These axes move in step.")
    ] = None,
    suite: Annotated[
        list[str] | None,
        _option("--suite", "CASE=WEIGHT", "Each point is a weighted sum of cases. Repeatable."),
    ] = None,
    metric: Annotated[
        list[str] | None, _option("--metric", "NAME=EXPR", "One more column and plot. Repeatable.")
    ] = None,
    baseline: Annotated[
        list[str] | None, _option("--baseline", "KEY=VALUE", "Add the speed-up over this.")
    ] = None,
    crossover: Annotated[
        str | None, _option("--crossover", "KEY", "Where the speed-up crosses 1 along KEY.")
    ] = None,
    pareto: Annotated[
        str | None, _option("--pareto", "EXPR,EXPR", "Mark the front of two objectives.")
    ] = None,
    where: Annotated[
        list[str] | None, _option("--where", "EXPR", "Keep the points that meet this, as in 'time_us < 50'.")
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Run each point at its best schedule.")] = False,
    section: SectionOption = None,
    out: GridOutOption = None,
    table_format: FormatOption = None,
    plot_format: PlotFormatOption = None,
    json: JsonOption = False,
    engine: EngineOption = "auto",
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = None,
    no_store: NoStoreOption = False,
) -> None:
    """Run a case over a grid of case, schedule or chip keys."""
    from cubevec.api.sweep import sweep
    from cubevec.importers.case_file import parse_assignments

    check_output(out, table_format, plot_format, json)
    with progress_bar("simulating") as progress:
        report = sweep(
            case,
            vary=varied(vary),
            together=[keys.split(",") for keys in together or ()],
            suite=dict(map(_weighted, suite or ())),
            metrics=[
                {named[1]: named[2]} if (named := _NAMED.fullmatch(text)) else text for text in metric or ()
            ],
            baseline=parse_assignments(baseline or (), "--baseline"),
            crossover=crossover,
            pareto=_OUTER_COMMA.split(pareto) if pareto else (),
            where=where or (),
            tune=tune,
            sections=section or (),
            engine=engine,
            workers=workers,
            scheduler=scheduler,
            store=store_choice(store, no_store),
            progress=progress,
            **as_keywords(overrides(chip, set_), sweep),
        )
    deliver(report, out, table_format, plot_format, json)


def _weighted(text: str) -> tuple[str, Any]:
    case, equals, weight = text.rpartition("=")
    return (case, weight) if equals else (text, 1)
