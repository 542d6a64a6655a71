"""Flat settings that name a `model`, checked: what `ops.settings.resolve` is to one op."""

import os
from collections.abc import Mapping
from typing import Any

from cubevec.errors import InputError, UnknownKeyError, suggestion
from cubevec.graph.model.step import ModelStep
from cubevec.graph.model.workload import ModelWorkload
from cubevec.hardware.schedule import Schedule
from cubevec.importers.models.load import load_model
from cubevec.importers.models.overrides import is_override_key
from cubevec.ops.settings import resolve_chip
from cubevec.reading.schema import parse

_LABELS = ("model", "chip", "name", "description")
_USUAL_OVERRIDES = ("w_dtype", "a_dtype", "kv_dtype", "dtype", "experts")


def is_model_key(key: str) -> bool:
    """Whether `resolve_model` takes this key."""
    known = (*_LABELS, *ModelStep.model_fields, *Schedule.model_fields)
    return key in known or key.startswith("chip.") or is_override_key(key)


def resolve_model(settings: Mapping[str, Any], source: str) -> ModelWorkload:
    """The step that the settings describe. `source` is how its ops' errors will name it."""
    stated = {key: value for key, value in settings.items() if value is not None and key != "op"}
    if unknown := [key for key in stated if not is_model_key(key)]:
        known = [*ModelStep.model_fields, *_USUAL_OVERRIDES, *Schedule.model_fields]
        raise UnknownKeyError(
            "\n".join(f"unknown key '{key}' for a model: {suggestion(key, known)}" for key in unknown)
        )
    if not isinstance(stated["model"], str | os.PathLike):
        raise InputError("model: must name a config.json, its folder or a bundled model")
    own = {key: value for key, value in stated.items() if key in ModelStep.model_fields}
    for_ops = {key: value for key, value in stated.items() if key in Schedule.model_fields and key not in own}
    step, schedule, chip = parse(ModelStep, own, ""), parse(Schedule, for_ops, ""), resolve_chip(settings)
    model = load_model(stated["model"], {key: value for key, value in stated.items() if is_override_key(key)})
    name = str(stated.get("name", ""))
    return ModelWorkload.of(model, step, chip, schedule, name=name, settings=dict(settings), source=source)
