"""Flat settings that name a `model`, checked: what `settings.Job` is to one op."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cubevec.errors import InputError, LimitError, UnknownKeyError, errors_from, suggestion
from cubevec.graph.model.description import Model
from cubevec.graph.model.shards import shard
from cubevec.graph.model.step import ModelStep
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.importers.models.load import load_model
from cubevec.importers.models.overrides import is_override_key
from cubevec.ops.settings import resolve_chip
from cubevec.reading.limits import MAX_CACHE_BYTES
from cubevec.reading.schema import parse

_LABELS = ("model", "chip", "name", "description")


@dataclass(frozen=True)
class ModelJob:
    """A checked step of a checked model on a checked chip."""

    model: Model
    shard: Model
    """What the fullest chip holds."""
    step: ModelStep
    chip: Chip
    schedule: Schedule
    """Stated for its matmuls and all-reduces."""
    settings: dict[str, Any]
    source: str

    @property
    def chip_settings(self) -> dict[str, Any]:
        """`chip` and its overrides."""
        return {key: value for key, value in self.settings.items() if key.partition(".")[0] == "chip"}

    def key(self) -> str:
        """Text that changes whenever its result could."""
        parts = (self.model, self.step, self.schedule, self.chip.model_dump_json(exclude={"sources"}))
        return hashlib.sha256(repr((parts, self.chip_settings)).encode()).hexdigest()


def is_model(settings: Mapping[str, Any]) -> bool:
    """Whether these settings describe a whole model rather than one op."""
    return settings.get("model") is not None and settings.get("op") in (None, "model")


def is_model_key(key: str) -> bool:
    """Whether `resolve_model` takes this key."""
    known = (*_LABELS, *ModelStep.model_fields, *Schedule.model_fields)
    return key in known or key.startswith("chip.") or is_override_key(key)


def check_model_keys(keys: Iterable[str]) -> None:
    """Refuse every key that `resolve_model` does not take."""
    known = [
        *ModelStep.model_fields,
        "w_dtype",
        "a_dtype",
        "kv_dtype",
        "dtype",
        "experts",
        *Schedule.model_fields,
    ]
    faults = [
        f"unknown key '{key}' for a model: {suggestion(key, known)}" for key in keys if not is_model_key(key)
    ]
    if faults:
        raise UnknownKeyError("\n".join(faults))


def resolve_model(settings: Mapping[str, Any], source: str = "") -> ModelJob:
    """Check a model's flat settings. Every fault starts with `source`."""
    with errors_from(source):
        return _resolve(dict(settings), source)


def _resolve(settings: dict[str, Any], source: str) -> ModelJob:
    stated = {key: value for key, value in settings.items() if value is not None}
    check_model_keys([key for key in stated if (key, stated[key]) != ("op", "model")])
    if not isinstance(stated.get("model"), str | os.PathLike):
        raise InputError("model: must name a config.json, its folder or a bundled model")
    own = {key: value for key, value in stated.items() if key in ModelStep.model_fields}
    for_ops = {key: value for key, value in stated.items() if key in Schedule.model_fields and key not in own}
    step, schedule, chip = parse(ModelStep, own, ""), parse(Schedule, for_ops, ""), resolve_chip(settings)
    model = load_model(stated["model"], {key: value for key, value in stated.items() if is_override_key(key)})
    part = shard(model, step)
    if (cache_bytes := step.sequences * part.kv_cache_bytes(step.final_kv_len)) > MAX_CACHE_BYTES:
        raise LimitError(
            f"batch x kv_len: each chip would hold {cache_bytes >> 30:,} GiB of KV cache, above the limit of "
            f"{MAX_CACHE_BYTES >> 30:,}; lower them, or raise dp"
        )
    return ModelJob(model, part, step, chip, schedule, settings, source)
