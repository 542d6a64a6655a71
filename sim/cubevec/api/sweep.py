"""`cubevec.sweep`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cubevec.api.arguments import saved
from cubevec.api.study import chosen_sections, overrides_of
from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CASES_DIR, CaseSource, is_trace, overridden
from cubevec.importers.python.function import function_named
from cubevec.importers.study_file import STUDIES_DIR, SectionSpec, Study, StudyFile, is_study, load_study
from cubevec.importers.workload import names_a_program
from cubevec.progress import Progress
from cubevec.reading.bundled import files_in, find_file
from cubevec.reading.schema import parse
from cubevec.reading.yaml_reader import read_yaml
from cubevec.report.table_files import check_table_output
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.grid.result import StudyReport
from cubevec.studies.grid.run import run_study


def sweep(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    vary: Mapping[str, Any] | None = None,
    together: Sequence[Sequence[str]] = (),
    suite: Mapping[str | Path, float] | None = None,
    metrics: str | Sequence[str | Mapping[str, str]] | Mapping[str, str] = (),
    baseline: Mapping[str, Any] | None = None,
    crossover: str | None = None,
    pareto: Sequence[str] = (),
    where: str | Sequence[str] = (),
    tune: bool = False,
    sections: str | Iterable[str] = (),
    out: str | Path | None = None,
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> StudyReport:
    """Run a workload, or a study file, at every combination of the values in `vary`.

    Each key of `vary` has a list, or text such as `"1..4096:x2"`. `suite` gives each case's weight. The other
    arguments are the options of `cubevec sweep`, and `settings` its `--set`.
    """
    check_table_output(out)
    file, overrides = _as_study(case), overrides_of(chip, settings, vary)
    options = {
        "together": together,
        "suite": _members(suite or {}),
        "metrics": metrics,
        "baseline": baseline,
        "crossovers": [{"x": crossover}] if crossover else (),
        "pareto": pareto,
        "where": where,
        "tune": tune,
    }
    extra = parse(SectionSpec, {key: value for key, value in options.items() if value}, "")
    if extra.suite and case is not None and file.path is None:
        raise InputError("--suite takes the place of CASE; give every case with --suite")
    if file.path is None and not (
        overrides.varied or extra.suite or (isinstance(case, Mapping) and is_study(case))
    ):
        raise InputError("nothing is varied; add --vary KEY=VALUES, as in --vary m=1..256:x2")
    chosen = {name: _amended(section, extra) for name, section in chosen_sections(file, sections).items()}
    runner = Runner(workers, scheduler, store, engine)
    return saved(run_study(file, chosen, overrides, runner, progress, every_column=True), out)


def _as_study(case: CaseSource) -> StudyFile:
    if names_a_program(settings := _program_settings(case)):
        name = str(case).rpartition(":")[2] if isinstance(case, str | Path) else "a function"
        return StudyFile(Study(set=settings, title=f"Sweep of {Path(name).name}"), "sweep")
    assert not callable(case)
    if case is None or isinstance(case, Mapping):
        return replace(
            load_study(case if case and is_study(case) else {"title": "Sweep", "set": case or {}}),
            name="sweep",
        )
    path = find_file(case, files_in(STUDIES_DIR) | files_in(CASES_DIR), "workload or study")
    if is_study(read_yaml(path)):
        return load_study(path)
    return StudyFile(Study(case=str(case), title=f"Sweep of {path.stem}"), "sweep")


def _program_settings(case: CaseSource) -> dict[str, Any]:
    is_program = function_named(case) or (isinstance(case, str | Path) and is_trace(Path(case)))
    return overridden(case, {})[0] if is_program else {}


def _members(suite: Mapping[str | Path, float]) -> dict[str, dict[str, Any]]:
    members = {}
    for case, weight in suite.items():
        path = find_file(case, files_in(CASES_DIR), "workload")
        if path.stem in members:
            raise InputError(f"--suite: two cases are named {path.stem}; rename one")
        members[path.stem] = {"case": str(path.absolute()), "weight": weight}
    return members


def _amended(section: SectionSpec, extra: SectionSpec) -> SectionSpec:
    """Lists grow, and anything else is replaced."""
    changes = {key: getattr(extra, key) for key in extra.model_fields_set}
    changes |= {
        key: getattr(section, key) + getattr(extra, key) for key in ("together", "where", "crossovers")
    }
    changes["metrics"] = section.metrics | extra.metrics
    return section.model_copy(update=changes)
