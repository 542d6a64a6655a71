"""`cubevec.tune`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from cubevec.analysis.trust import kernel_kind, trust_in
from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource, anchored, flatten, load_job, read_settings
from cubevec.ops.settings import Job
from cubevec.reading.ranges import parse_values
from cubevec.reading.schema import canonical
from cubevec.report.document import Section
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.report.tune_emit import emitted_file
from cubevec.report.tune_report import tune_sections, tune_verdict
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.tune.own_space import SpaceSource, load_space
from cubevec.studies.tune.result import Tuning
from cubevec.studies.tune.targets import TARGETS
from cubevec.studies.tune.tuning import TrialRunner, batch_key, tune_job


@dataclass(frozen=True, kw_only=True)
class TuneResult(Tuning):
    """The best schedules of a case. With several batch sizes, its own fields are those of the first."""

    schema_version: int = 1
    chip: str
    validation: str
    """How far this chip and kind of kernel have been checked against real ones."""
    exhaustive: bool
    batches: tuple[Tuning, ...]
    """One for each batch size, if any were given."""
    emit: str | None
    emitted: str | None
    """The text that `emit` asked for."""

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        return {"schema_version": self.schema_version} | asdict(self)

    def save(self, out: str | Path) -> list[Path]:
        """Write the winners' case files, the JSON and what was emitted to a folder.

        If `out` ends in .yaml, write only the winner's case file, under that name.
        """
        out = Path(out)
        if names_a_case_file(out):
            files = self._case_files(out)
        else:
            files = self._case_files(out / "best.yaml") | {out / "tune.json": json_text(self.to_dict())}
            if self.emit:
                name, text = emitted_file(self.emit, self._tunings())
                files[out / name] = text
        return [write_file(path, text) for path, text in files.items()]

    def report(self) -> tuple[str, str, list[Section], str]:
        """Its title, verdict, sections and subtitle."""
        sections = [*tune_sections(self._tunings()), Section("", [self.validation])]
        return self.title, tune_verdict(self._tunings()), sections, f"on {self.chip}"

    def _tunings(self) -> tuple[Tuning, ...]:
        return self.batches or (self,)

    def _case_files(self, path: Path) -> dict[Path, str]:
        tunings = self._tunings()
        paths = [
            path.with_stem(f"{path.stem}-{one.batch_size}") if len(tunings) > 1 else path for one in tunings
        ]
        return {path: _case_text(tuning) for path, tuning in zip(paths, tunings, strict=True)}

    def _repr_html_(self) -> str:
        from cubevec.report.page import html_fragment

        return html_fragment(*self.report())


def tune(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    space: SpaceSource | None = None,
    batch_sizes: str | Iterable[int] | None = None,
    top: int = 10,
    exhaustive: bool = False,
    emit: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    store: str | Path | bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> TuneResult:
    """Find the fastest schedules of a case. The schedule keys that it or `settings` state are held fixed.

    `space` replaces the built-in search space: `{"tile_n": [64, 128]}`, a list of schedules, or a file.
    `batch_sizes` tunes the case at each (its `m`, `tokens` or `batch`).
    `emit` is `triton`, `vllm` or `catlass`; the search then keeps to what that kernel can express.
    """
    if top < 1:
        raise InputError(f"--top: must be at least 1, not {top}")
    target = None if emit is None else TARGETS[canonical(emit)]
    own_space = None if space is None else load_space(space)
    jobs = _jobs(case, {"chip": chip, **settings}, batch_sizes)
    if target:
        jobs = {size: target.styled(job) for size, job in jobs.items()}
    with Workers(workers, scheduler, store) as pool:
        runner = TrialRunner(pool, progress, len(jobs))
        tunings = [
            tune_job(
                job,
                runner,
                top=top,
                exhaustive=exhaustive,
                own_space=own_space,
                target=target,
                batch_size=size,
            )
            for size, job in jobs.items()
        ]
        runner.finish()
    first = next(iter(jobs.values()))
    return TuneResult(
        **vars(tunings[0]),
        chip=first.chip.name,
        validation=trust_in(first.chip, kernel_kind(first.case, tunings[0].best.schedule)).sentence(),
        exhaustive=exhaustive,
        batches=() if batch_sizes is None else tuple(tunings),
        emit=target.name if target else None,
        emitted=emitted_file(target.name, tunings)[1] if target else None,
    )


def names_a_case_file(out: Path) -> bool:
    """Whether `out` is for the winner's case file alone, and not a folder."""
    return out.suffix.lower() in (".yaml", ".yml")


def _jobs(
    case: CaseSource, overrides: dict[str, Any], sizes: str | Iterable[int] | None
) -> dict[int | None, Job]:
    if sizes is None:
        return {None: load_job(case, overrides)}
    listed = parse_values(sizes, "--batch-sizes")
    key = batch_key(read_settings(case) | flatten(overrides))
    jobs = [load_job(case, flatten(overrides) | {key: size}) for size in listed]
    return {getattr(job.case, key): job for job in jobs}


def _case_text(tuning: Tuning) -> str:
    """The files that it names are given in full, since it is read from another folder."""
    case = anchored(tuning.best_case(), Path.cwd() / "case.yaml")
    return yaml.safe_dump(case, sort_keys=False, allow_unicode=True)
