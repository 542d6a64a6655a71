"""`cubevec study`."""

from typing import Annotated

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


def command(
    name: Annotated[
        str | None, typer.Argument(help="A bundled study or a file. Without it, list them.")
    ] = None,
    chip: ChipOption = None,
    set_: SetOption = None,
    vary: VaryOption = None,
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
    """Run a study file: its tables, plots and report."""
    if name is None:
        _list_studies(json)
        return
    from cubevec.api.study import study

    check_output(out, table_format, plot_format, json)
    with progress_bar("simulating") as progress:
        report = study(
            name,
            vary=varied(vary),
            sections=section or (),
            engine=engine,
            workers=workers,
            scheduler=scheduler,
            store=store_choice(store, no_store),
            progress=progress,
            **as_keywords(overrides(chip, set_), study),
        )
    deliver(report, out, table_format, plot_format, json)


def _list_studies(json: bool) -> None:
    from rich.console import Console

    from cubevec.importers.study_file import STUDIES_DIR, load_study
    from cubevec.reading.bundled import files_in
    from cubevec.report.document import TextTable
    from cubevec.report.json_text import json_text
    from cubevec.report.terminal import render_table

    studies = {name: load_study(name).study for name in files_in(STUDIES_DIR)}
    rows = [(name, study.description or study.title) for name, study in studies.items()]
    if json:
        listed = [{"name": name, "description": description} for name, description in rows]
        typer.echo(json_text({"schema_version": 1, "studies": listed}), nl=False)
    else:
        Console().print(render_table(TextTable(("study", "shows"), rows, (0, 1))))
