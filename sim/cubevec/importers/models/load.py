"""From what a user names to a Model."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.graph.model.description import Model
from cubevec.importers.models.build import build_model
from cubevec.importers.models.families import shape_of
from cubevec.importers.models.hub import fetch_config
from cubevec.importers.models.json_file import read_json
from cubevec.importers.models.overrides import Overrides, parse_overrides
from cubevec.importers.models.precision import Quantisation
from cubevec.importers.models.quantisation import read_quantisation
from cubevec.importers.models.shape import ModelShape
from cubevec.importers.models.unknown_keys import unknown_key_warnings
from cubevec.reading.bundled import WORKLOADS_DIR, files_in, find_bundled
from cubevec.reading.schema import parse
from cubevec.reading.yaml_reader import read_yaml

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_YAML_SUFFIXES = (".yaml", ".yml")


def bundled_models() -> dict[str, Path]:
    """The bundled descriptions, by name."""
    return files_in(WORKLOADS_DIR / "models")


def load_model(source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Model:
    """The model that `source` names, with the number formats of `overrides`.

    `source` is a config.json, a folder that holds one, a YAML description, a bundled name or a hub name.
    """
    chosen = parse_overrides(overrides or {}, "overrides")
    name = os.fspath(source).strip()
    if not name:
        raise InputError("no model is named; give a config.json, its folder, or a bundled model's name")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for an unknown user)
    if os.path.exists(path):  # noqa: PTH110 (Path's own raises for a name that is too long)
        return _from_path(path, chosen)
    if bundled := _bundled_description(name):
        return _from_description(bundled, chosen)
    if _HUB_NAME.fullmatch(name) and path.suffix.lower() not in (".json", *_YAML_SUFFIXES):
        return _from_config(fetch_config(name), name, chosen)
    raise InputError(f"{name}: no such file, folder or bundled model; {suggestion(name, bundled_models())}")


def _bundled_description(name: str) -> Path | None:
    """A bundled model also answers to its hub name, and so needs no network."""
    owner, _, model = name.rpartition("/")
    path = find_bundled(model, bundled_models())
    if path and owner and f"huggingface.co/{name.lower()}/" not in read_yaml(path)["source"].lower():
        return None
    return path


def _from_path(path: Path, chosen: Overrides) -> Model:
    if path.is_dir():
        if not os.path.exists(path / "config.json"):  # noqa: PTH110
            raise InputError(f"{path}: this folder holds no config.json; name the model's own folder")
        path = path / "config.json"
    if path.suffix.lower() in _YAML_SUFFIXES:
        return _from_description(path, chosen)
    name = Path(os.path.normpath(path.absolute())).parent.name if path.name == "config.json" else path.stem
    return _from_config(path, name, chosen)


def _from_description(path: Path, chosen: Overrides) -> Model:
    shape = parse(ModelShape, read_yaml(path), str(path))
    return build_model(shape, Quantisation(), [parse_overrides(shape.formats, f"{path}: formats"), chosen])


def _from_config(path: Path, name: str, chosen: Overrides) -> Model:
    config = read_json(path)
    text = config.section("text_config") if config.has("text_config") else config
    shape = shape_of(config, text, name)
    own = parse_overrides(shape.formats, str(path))
    model = build_model(shape, read_quantisation(config, text, path.parent), [own, chosen])
    unknown = list(unknown_key_warnings(text))
    if text is not config:
        config.pass_over(*text.values, *text.known)  # the outer config may repeat them
        unknown += unknown_key_warnings(config)
    return replace(model, warnings=(*unknown, *model.warnings))
