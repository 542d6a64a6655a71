"""How far a kind of kernel has been checked against a real chip. The record never affects a time."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypedDict

from cubevec.hardware.chip import Chip
from cubevec.hardware.chip_file import load_chip
from cubevec.ops.case import Case
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR, files_in

RECORD_FILE = WORKLOADS_DIR / "measurements" / "validated.json"
_FORMAT_KEYS = ("a_dtype", "w_dtype", "kv_dtype")
_OWN_FORMAT_KEYS: dict[str, tuple[str, ...]] = {"dequant": ("w_dtype",), "cast": ()}
_EXTRAS = {"epilogue": "an epilogue", "w_sparsity": "sparse weights", "window": "a window"}
_FEW_ROWS = 10


class Checked(TypedDict):
    """The measured rows of one kind of kernel on one chip."""

    chip: str
    kind: str
    rows: int
    mean_error: float


def kernel_kind(case: Case, schedule: Mapping[str, Any]) -> str:
    """What must agree for one kernel's error to speak for another's: op, pipeline, formats and style."""
    keys = _OWN_FORMAT_KEYS.get(case.op, _FORMAT_KEYS)
    formats = [dtype.name for key in keys if (dtype := getattr(case, key, None))]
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
    extras += [f"{schedule['style']} style"] if schedule.get("style") else []
    return " ".join(filter(None, words)) + f" ({', '.join(extras)})" * bool(extras)


def model_kind(formats: Iterable[str], ranks: int = 1) -> str:
    """The same for a model whose weights and cache have these formats."""
    return f"{_joined(sorted(formats))} decoder layer" + " on several ranks" * (ranks > 1)


def _joined(formats: Iterable[str]) -> str:
    """The two 16-bit types take the same time."""
    return " x ".join(dict.fromkeys("bf16/fp16" if name in ("bf16", "fp16") else name for name in formats))


def validation_note(chip: Chip, kind: str) -> str:
    """One sentence, which starts with `Validated`, `Barely validated` or `Not validated`."""
    same_kind = [checked for checked in _record() if checked["kind"] == kind]
    own = next((checked for checked in same_kind if checked["chip"] == chip.name), None)
    if _bundled(chip.name) != chip:
        stock = f" Unchanged, it is {_error(own)}." if own else ""
        return f"Not validated: {chip.name} is a changed or custom chip.{stock}"
    if own:
        extent = "Validated" if own["rows"] >= _FEW_ROWS else "Barely validated"
        return f"{extent}: {kind} on {chip.name} is {_error(own)}."
    note = f"Not validated: no measurement times {kind} on {chip.name}."
    if other := max(same_kind, key=lambda checked: checked["rows"], default=None):
        note += f" On {other['chip']} it is {_error(other)}."
    return note


def _error(checked: Checked) -> str:
    rows = checked["rows"]
    return f"{checked['mean_error']:.1%} off on average over {rows:,} measured row{'s' * (rows > 1)}"


@cache
def _record() -> list[Checked]:
    return list(json.loads(RECORD_FILE.read_text(encoding="utf-8"))["checked"])


@cache
def _bundled(name: str) -> Chip | None:
    return load_chip(name) if name in files_in(CONFIGS_DIR) else None
