"""Number formats side by side: the result of `formats`."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from cubevec.number_formats.accuracy import Accuracy
from cubevec.number_formats.catalog import NumberFormat
from cubevec.result import SCHEMA_VERSION, Result


@dataclass(frozen=True)
class FormatRow:
    """One format and, if a tensor was given, its error there."""

    name: str
    number_format: NumberFormat
    """As it was applied: a plain type of 8 bits or fewer has `tensor_scale` set."""
    bits_per_weight: float
    largest_element: float
    smallest_element: float
    accuracy: Accuracy | None

    def to_dict(self) -> dict[str, Any]:
        """As plain data for JSON, which has no infinity: an exact format's `sqnr_db` is None."""
        measured = asdict(self.accuracy) if self.accuracy else {}
        if measured.get("sqnr_db") == math.inf:
            measured["sqnr_db"] = None
        return {
            "name": self.name,
            **self.number_format.model_dump(),
            "bits_per_weight": self.bits_per_weight,
            "largest_element": self.largest_element,
            "smallest_element": self.smallest_element,
            **measured,
        }


@dataclass(frozen=True)
class TensorSummary:
    """The tensor that was measured."""

    name: str
    shape: tuple[int, ...]
    stored_as: str
    largest_magnitude: float
    non_finite: int
    """NaNs and infinities, which were measured as zeros."""


@dataclass(frozen=True)
class FormatTable(Result):
    """A row for each format. `table["mxfp4"]` finds one by name."""

    _view = "formats"

    formats: tuple[FormatRow, ...]
    tensor: TensorSummary | None

    def __getitem__(self, name: str) -> FormatRow:
        return {row.name: row for row in self.formats}[name]

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return {
            "schema_version": SCHEMA_VERSION,
            "tensor": {**asdict(self.tensor), "shape": list(self.tensor.shape)} if self.tensor else None,
            "formats": [row.to_dict() for row in self.formats],
        }
