"""How far a kind of kernel has been checked against a real chip. The record never affects a time."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, get_args

from cubevec.analysis.words import counted
from cubevec.hardware.chip import Chip
from cubevec.hardware.chip_file import load_chip
from cubevec.hardware.style import load_style
from cubevec.ops.case import Case
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR, files_in

RECORD_FILE = WORKLOADS_DIR / "measurements" / "validated.json"
_FORMAT_KEYS = ("a_dtype", "w_dtype", "kv_dtype")
_OWN_FORMAT_KEYS: dict[str, tuple[str, ...]] = {"dequant": ("w_dtype",), "cast": ()}
_EXTRAS = {"epilogue": "an epilogue", "w_sparsity": "sparse weights", "window": "a window"}
_HALVES = ("bf16", "fp16")
_FEW_ROWS = 10

TrustLevel = Literal["validated", "barely validated", "not validated"]
TRUST_LEVELS = get_args(TrustLevel)
"""From the most trusted to the least."""


@dataclass(frozen=True, kw_only=True)
class Trust:
    """What stands behind the time of one kind of kernel on one chip."""

    level: TrustLevel
    kind: str
    chip: str
    custom_chip: bool
    """The chip is not a bundled one as it ships."""
    measured_on: str | None = None
    """The chip whose measurements are quoted: this one, or else the one that has most of this kind."""
    rows: int = 0
    mean_error: float | None = None

    def sentence(self) -> str:
        """The same in words, which start with the level: a result's `validation`."""
        error = f"{self.mean_error or 0:.1%} off on average over {counted(self.rows, 'measured row')}"
        if self.custom_chip:
            finding, nearest = f"{self.chip} is a changed or custom chip", "Unchanged,"
        elif self.measured_on != self.chip:
            finding, nearest = f"no measurement times {self.kind} on {self.chip}", f"On {self.measured_on}"
        else:
            return f"{self.level.capitalize()}: {self.kind} on {self.chip} is {error}."
        note = f"Not validated: {finding}."
        return f"{note} {nearest} it is {error}." if self.measured_on else note


def kernel_kind(case: Case, schedule: Mapping[str, Any]) -> str:
    """What must agree for one kernel's error to speak for another's: op, pipeline, formats and style."""
    keys = _OWN_FORMAT_KEYS.get(case.op, _FORMAT_KEYS)
    formats = [dtype.name for key in keys if (dtype := getattr(case, key, None))]
    if formats and formats[0] in _HALVES and schedule.get("style"):
        # A library that always takes a scale for each channel has one kernel for both names.
        plain = {f"{name}_channel": name for name in load_style(schedule["style"]).plain_weights}
        formats = [plain.get(name, name) for name in formats]
    words = [schedule.get("pipeline"), _joined(formats), case.op]
    extras = [said for key, said in _EXTRAS.items() if getattr(case, key, None)]
    if (out := getattr(case, "out_dtype", None)) and out.scale:
        extras.append(f"{out.name} output")
    if getattr(case, "top_k", None) and case.op == "mla_decode":
        extras.append("sparse keys")
    if case.power == "sustained":
        extras.append("sustained power")
    if schedule.get("upcast") not in (None, "bf16", "fp16"):
        extras.append(f"upcast {schedule['upcast']}")
    if schedule.get("style"):
        extras.append(f"{schedule['style']} style")
    kind = " ".join(filter(None, words))
    return f"{kind} ({', '.join(extras)})" if extras else kind


def model_kind(formats: Iterable[str], ranks: int = 1) -> str:
    """The same for a model whose weights and cache have these formats."""
    kind = f"{_joined(sorted(formats))} decoder layer"
    return f"{kind} on several ranks" if ranks > 1 else kind


def _joined(formats: Iterable[str]) -> str:
    """The two 16-bit types take the same time."""
    return " x ".join(dict.fromkeys("bf16/fp16" if name in _HALVES else name for name in formats))


def trust_in(chip: Chip, kind: str) -> Trust:
    """How far that kind of kernel has been checked on that chip."""
    custom = _bundled(chip.name) != chip
    unchecked = Trust(level="not validated", kind=kind, chip=chip.name, custom_chip=custom)
    same_kind = [checked for checked in _record() if checked["kind"] == kind]
    own = [checked for checked in same_kind if checked["chip"] == chip.name]
    quoted = max(own if own or custom else same_kind, key=lambda checked: checked["rows"], default=None)
    if quoted is None:
        return unchecked
    trust = replace(
        unchecked, measured_on=quoted["chip"], rows=quoted["rows"], mean_error=quoted["mean_error"]
    )
    if custom or not own:
        return trust
    return replace(trust, level="validated" if trust.rows >= _FEW_ROWS else "barely validated")


@cache
def _record() -> list[dict[str, Any]]:
    """The measured `rows` and their `mean_error`, for each `kind` of kernel on each `chip`."""
    return list(json.loads(RECORD_FILE.read_text(encoding="utf-8"))["checked"])


@cache
def _bundled(name: str) -> Chip | None:
    return load_chip(name) if name in files_in(CONFIGS_DIR) else None
