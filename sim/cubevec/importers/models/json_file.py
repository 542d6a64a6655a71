"""The JSON files of a checkpoint, with typed access whose errors name the file and the key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.reading.limits import MAX_DIMENSION
from cubevec.reading.schema import canonical, number
from cubevec.reading.text import read_text

_MAX_JSON_BYTES = 128 * 2**20  # msModelSlim lists every tensor of every expert


@dataclass(frozen=True)
class JsonObject:
    """One JSON object. Unless a method says otherwise, a null is the same as an absent key."""

    values: Mapping[str, Any]
    where: str
    known: set[str] = field(default_factory=set)
    """The keys that have been asked for or passed over."""

    def fault(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.where}: {key}: {problem}")

    def has(self, key: str) -> bool:
        return self._get(key) is not None

    def pass_over(self, *keys: str) -> None:
        """Say that these keys are known, and change nothing here."""
        self.known.update(keys)

    def with_defaults(self, defaults: Mapping[str, Any]) -> "JsonObject":
        """A stated null stays null: `"q_lora_rank": null` does not mean the default rank."""
        return replace(self, values={**defaults, **self.values})

    def whole(self, key: str, default: int | None = None, least: int = 1, most: int = MAX_DIMENSION) -> int:
        value = self._get(key)
        if value is None:
            if default is None:
                raise self.fault(key, "is missing; add it")
            return default
        return self._whole(key, value, least, most)

    def optional_size(self, key: str) -> int | None:
        """Null, absent and 0 all mean that there is none."""
        return self.whole(key, 0, least=0) or None

    def wholes(self, key: str) -> list[int]:
        return [self._whole(key, item, 0, MAX_DIMENSION) for item in self._typed(key, list, "a list", [])]

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self._typed(key, bool, "true or false", default))

    def word(self, key: str, default: str = "") -> str:
        return str(self._typed(key, str, "text", default)).strip()

    def choice(self, key: str, known: Mapping[str, object]) -> str:
        """One of the `known` names, in its canonical spelling."""
        name = canonical(self.word(key))
        if name not in known:
            raise self.fault(key, f"'{self.word(key)}' is not known; {suggestion(name, known)}")
        return name

    def words(self, key: str) -> list[str]:
        """A list of text. A list of lists is flattened, and one word is a list of one."""
        words = [word for item in _listed(self._get(key)) for word in _listed(item)]
        if not all(isinstance(word, str) for word in words):
            raise self.fault(key, "must be a list of names")
        return [word.strip() for word in words]

    def section(self, key: str) -> "JsonObject":
        return JsonObject(self._typed(key, dict, "an object in { }", {}), f"{self.where}: {key}")

    def _get(self, key: str) -> Any:
        self.known.add(key)
        return self.values.get(key)

    def _typed(self, key: str, kind: type, kind_in_words: str, default: Any) -> Any:
        value = self._get(key)
        if value is not None and not isinstance(value, kind):
            raise self.fault(key, f"must be {kind_in_words}, not {value!r:.60}")
        return default if value is None else value

    def _whole(self, key: str, value: Any, least: int, most: int) -> int:
        read = value if isinstance(value, bool) else number(value)
        if type(read) not in (int, float) or not least <= read <= most or read != int(read):
            raise self.fault(key, f"must be a whole number from {least} to {most:,}, not {value!r:.60}")
        return int(read)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def read_json(path: Path) -> JsonObject:
    """The object that the file holds."""
    text = read_text(path, _MAX_JSON_BYTES)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer, not the file; run 'git lfs pull'")
    try:
        data = json.loads(text.replace("\xa0", " "), object_pairs_hook=_without_conflicts)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON: {error.msg} at column {error.colno}; "
            "JSON takes straight double quotes, and no comments or trailing commas"
        ) from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be a model's config") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected a JSON object in {{ }}, but found {data!r:.40}")
    return JsonObject(data, str(path))


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data and data[key] != value:
            raise ValueError(f"key '{key}' is stated twice with different values; keep one of them")
        data[key] = value
    return data
