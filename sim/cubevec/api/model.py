"""`cubevec.model`."""

import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import flatten
from cubevec.importers.models.job import resolve_model
from cubevec.report.document import Plot
from cubevec.report.model_report import model_summary, write_model_report
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.model.result import ModelResult
from cubevec.studies.model.simulate import simulate_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOKENS_WORTH_WORKERS = 8192  # a smaller step is simulated sooner than other processes start


class ModelReport(ModelResult):
    """A result that prints, shows in a notebook, plots and saves itself."""

    def figure(self) -> "Figure":
        """Each op's time over the step, as a Matplotlib figure."""
        from cubevec.report.model_plot import breakdown_plot

        return breakdown_plot(self)

    def save(self, out: str | Path, *, plot_format: str = "png") -> list[Path]:
        """Write what `--out` writes."""
        return write_model_report(self, Path(out), plot_format)

    def __str__(self) -> str:
        from cubevec.report.terminal import plain_text, render_report

        return plain_text(render_report(*model_summary(self)))

    def __repr__(self) -> str:
        return f"<ModelReport {self.title!r} on {self.chip}: {self.time_us:g} us, bound by {self.bound}>"

    def _repr_html_(self) -> str:
        from cubevec.report.page import html_fragment

        return html_fragment(*model_summary(self, Plot(self.figure())))


def model(
    config: str | os.PathLike[str],
    *,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ModelReport:
    """Simulate a prefill or decode step of a config.json, its folder, a description or a bundled model.

    `settings` are the step's keys (`batch`, `q_len`, `kv_len`, `output_len`, `tp`, `dp`, `ep`, ...), number
    formats (`w_dtype="w4a8"`), schedule keys and `chip.KEY`s. With `out`, the report's files go to that folder.
    """
    job = resolve_model(flatten({"chip": chip, **settings}) | {"model": config})
    if workers is None and job.step.tokens < _TOKENS_WORTH_WORKERS:
        workers = 1
    with Workers(workers, store=False) as pool:
        result = simulate_model(job, engine, pool, progress)
    report = ModelReport(**{field.name: getattr(result, field.name) for field in fields(result)})
    if out is not None:
        report.save(out)
    return report
