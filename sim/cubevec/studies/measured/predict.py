"""Every row of a table beside its prediction."""

from collections import Counter
from dataclasses import dataclass

from cubevec.importers.tables.entries import Entry, unused_columns
from cubevec.importers.tables.table import Kind, packed, unpacked
from cubevec.result import SCHEMA_VERSION, Result
from cubevec.studies.measured.estimates import RowEstimate
from cubevec.studies.measured.savings import Saving
from cubevec.studies.measured.scores import Pairs


class _Cells:
    """A field that is read as a tuple, and kept packed."""

    def __get__(self, row: "PredictedRow | None", _: type) -> tuple[str, ...]:
        if row is None:
            raise AttributeError("cells")  # tells the dataclass that there is no default
        return unpacked(object.__getattribute__(row, "_packed_cells"))

    def __set__(self, row: "PredictedRow", cells: str | tuple[str, ...]) -> None:
        object.__setattr__(row, "_packed_cells", cells if isinstance(cells, str) else packed(cells))


@dataclass(frozen=True, kw_only=True)
class PredictedRow:
    """One row of a table. What is not known is None."""

    line: int
    name: str
    case: str
    """Its settings, in short."""
    chip: str
    m: int | None
    n: int | None
    k: int | None
    time_us: float | None
    """As measured."""
    predicted_us: float | None
    predicted_low_us: float | None = None
    predicted_high_us: float | None = None
    predicted_hbm_read_bytes: int | None
    failure: str | None
    bound: str
    pipe_ratios: dict[str, float]
    """As measured."""
    predicted_pipe_ratios: dict[str, float]
    saving_rank: int | None
    """In a profile, the place of this row's kernel among the result's `savings`, from 1."""
    validation: str
    notes: tuple[str, ...]
    cells: _Cells = _Cells()
    """As written, one for each of the result's `columns`."""


@dataclass(frozen=True, kw_only=True)
class PredictResult(Result):
    """A table's rows, in order."""

    _view = "predict"

    schema_version: int = SCHEMA_VERSION
    kind: Kind
    """What the table was recognised as."""
    columns: tuple[str, ...]
    rows: tuple[PredictedRow, ...]
    failures: dict[str, int]
    """How many rows could not run, by reason; a profile's other ops are not among them."""
    other_ops: dict[str, int]
    """How many rows of a profile each op has that is not simulated."""
    unused_columns: tuple[str, ...]
    savings: tuple[Saving, ...]
    """The kernels of an Ascend profile, the tuned ones first."""


def prediction(pairs: Pairs, savings: dict[str, Saving]) -> PredictResult:
    """The result for rows that have been simulated. `savings` are by identity, in their rank."""
    entries = [entry for entry, _ in pairs]
    ranks = {identity: rank for rank, identity in enumerate(savings, start=1)}
    cases = {identity: entry.summary() for identity, entry in {e.identity: e for e in entries}.items()}
    failures = Counter(e.failure for entry, e in pairs if e.failure and not entry.row.other_op)
    other_ops = Counter(entry.row.other_op for entry in entries if entry.row.other_op)
    return PredictResult(
        kind=entries[0].table.kind,
        columns=entries[0].table.columns,
        rows=tuple(_row(e, estimate, cases[e.identity], ranks.get(e.identity)) for e, estimate in pairs),
        failures=dict(failures.most_common()),
        other_ops=dict(other_ops.most_common()),
        unused_columns=tuple(unused_columns(entries)),
        savings=tuple(savings.values()),
    )


def _row(entry: Entry, estimate: RowEstimate, case: str, saving_rank: int | None) -> PredictedRow:
    row = entry.row
    m, n, k = (size if isinstance(size := row.settings.get(key), int) else None for key in "mnk")
    low_us, high_us = estimate.time_range_us or (None, None)
    return PredictedRow(
        line=row.line,
        name=row.name,
        case=case,
        chip=entry.chip_name,
        m=m,
        n=n,
        k=k,
        time_us=row.time_us,
        predicted_us=None if estimate.failure else estimate.time_us,
        predicted_low_us=low_us,
        predicted_high_us=high_us,
        predicted_hbm_read_bytes=estimate.hbm_read_bytes,
        failure=estimate.failure,
        bound=estimate.bound,
        pipe_ratios=row.pipe_ratios,
        predicted_pipe_ratios=estimate.pipe_ratios,
        saving_rank=saving_rank,
        validation=estimate.validation,
        notes=(*row.notes, *estimate.notes),
        cells=row.packed_cells,
    )
