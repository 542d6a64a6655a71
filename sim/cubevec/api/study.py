"""`cubevec.study`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cubevec.api.arguments import saved
from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import flatten
from cubevec.importers.study_file import STUDIES_DIR, SectionSpec, StudyFile, StudySource, load_study, spelled
from cubevec.progress import Progress
from cubevec.reading.bundled import files_in
from cubevec.report.table_files import check_table_output
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.grid.plan import StudyOverrides
from cubevec.studies.grid.result import StudyReport
from cubevec.studies.grid.run import run_study


def study(
    name: StudySource,
    /,
    *,
    chip: ChipSource | None = None,
    vary: Mapping[str, Any] | None = None,
    sections: str | Iterable[str] = (),
    out: str | Path | None = None,
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> StudyReport:
    """Run a study: a bundled one's name, a file, or a mapping of its keys.

    `chip`, `settings` and `vary` override it; `sections` picks some.
    `store` is a folder for finished points, True for the user's cache, or False.
    """
    check_table_output(out)
    file, runner = load_study(name), Runner(workers, scheduler, store, engine)
    chosen, overrides = chosen_sections(file, sections), overrides_of(chip, settings, vary)
    return saved(run_study(file, chosen, overrides, runner, progress), out)


def bundled_studies() -> dict[str, str]:
    """What each shows, by its name."""
    studies = {name: load_study(name).study for name in files_in(STUDIES_DIR)}
    return {name: each.description or each.title for name, each in studies.items()}


def chosen_sections(file: StudyFile, names: str | Iterable[str]) -> dict[str, SectionSpec]:
    """Those named, or else all."""
    sections, wanted = file.study.all_sections(), [names] if isinstance(names, str) else list(names)
    for name in wanted:
        if name not in sections:
            raise InputError(f"--section: '{name}' is not in {file.name}; {suggestion(name, sections)}")
    return {name: section for name, section in sections.items() if name in wanted or not wanted}


def overrides_of(
    chip: ChipSource | None, settings: Mapping[str, Any], vary: Mapping[str, Any] | None
) -> StudyOverrides:
    """The arguments that change a study."""
    fixed = flatten(settings) | ({} if chip is None else {"chip": chip})
    return StudyOverrides(fixed, spelled(vary or {}, "--vary"))
