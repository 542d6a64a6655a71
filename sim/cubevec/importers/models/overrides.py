"""A user's choice of number formats for groups of modules and for the KV cache."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.importers.models.modules import LINEARS, LinearName
from cubevec.importers.models.precision import SCHEMES, Precision
from cubevec.number_formats.catalog import FORMATS, NumberFormat, find_format
from cubevec.reading.schema import canonical, parse

_ALL = "linears"
_SIDES = ("w_dtype", "a_dtype")
_WHOLE_MODEL_KEYS = ("dtype", "kv_dtype")
_GROUPS_AND_NAMES = list(dict.fromkeys(word for column in zip(*LINEARS, strict=True) for word in column))
_TARGETS = [_ALL, *_GROUPS_AND_NAMES, *(f"{group}.{name}" for group, name in LINEARS if group != name)]


def is_override_key(key: str) -> bool:
    """Whether `key`, as in `--set key=value`, belongs to `load_model`'s overrides."""
    return canonical(key).split(".")[0] in (*_TARGETS, *_SIDES, *_WHOLE_MODEL_KEYS)


def _targets_of(place: LinearName) -> list[str]:
    """The targets that cover a linear, from the broadest to the narrowest."""
    broadest = [] if place.group in ("router", "lm_head") else [_ALL]
    return [*broadest, place.group, place.name, f"{place.group}.{place.name}"]


@dataclass
class Overrides:
    """Formats by target. A narrower target outranks a broader one."""

    whole_model: dict[str, NumberFormat] = field(default_factory=dict)
    weights: dict[str, Precision] = field(default_factory=dict)
    """New weights bring their own activation type: the scheme's, or else the model's dtype."""
    activations: dict[str, NumberFormat] = field(default_factory=dict)

    def apply(self, place: LinearName, precision: Precision) -> Precision:
        for target in _targets_of(place):
            precision = self.weights.get(target, precision)
            if target in self.activations:
                precision = precision._replace(a_dtype=self.activations[target])
        return precision

    def idle_targets(self, places: list[LinearName]) -> list[str]:
        """The targets that cover none of `places`."""
        covered = {target for place in places for target in _targets_of(place)}
        return sorted({*self.weights, *self.activations} - covered)


def parse_overrides(stated: Mapping[str, Any], source: str) -> Overrides:
    """`stated` has nested or dotted keys, such as `{"experts.w_dtype": "mxfp4", "kv_dtype": "fp8"}`."""
    overrides = Overrides()
    for key, value in _dotted(stated):
        where = f"{source}: {key}"
        target, _, side = key.rpartition(".")
        if side not in _SIDES:
            target, side = key, "w_dtype"
        target = target or _ALL
        if key in _WHOLE_MODEL_KEYS:
            overrides.whole_model[key] = _format(value, where)
        elif target not in _TARGETS:
            known = [*_WHOLE_MODEL_KEYS, *_SIDES, _ALL, *_GROUPS_AND_NAMES]
            raise InputError(f"{source}: unknown key '{key}': {suggestion(key, known)}")
        elif side == "a_dtype":
            overrides.activations[target] = _format(value, where)
        else:
            scheme = SCHEMES.get(canonical(value))
            overrides.weights[target] = scheme or Precision(_format(value, where, SCHEMES))
    return overrides


def _dotted(stated: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in stated.items():
        name = prefix + canonical(key)
        if isinstance(value, Mapping) and "element" not in map(canonical, value):
            yield from _dotted(value, name + ".")
        elif value is not None:
            yield name, value


def _format(value: Any, where: str, other_names: Mapping[str, object] | None = None) -> NumberFormat:
    try:
        found = find_format(value)
    except ValueError:
        known = [*FORMATS, *(other_names or ())]
        raise InputError(
            f"{where}: '{value}' is not a known number format; {suggestion(value, known)}"
        ) from None
    return parse(NumberFormat, found, where)
