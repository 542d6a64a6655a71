"""What every public result can do. A result is data, and its view in `report/views` makes its Document."""

import importlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar

SCHEMA_VERSION = 1
"""Of all results. A later version may add keys, but never changes or drops one."""
_SCALARS = (float, int, str, type(None))


class Result:
    """A dataclass that prints, shows in a notebook and saves itself."""

    _view: ClassVar[str]
    """Its module of `report/views`, which is imported only once the result is shown."""

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        return public_fields(self)

    def save(self, out: str | Path, *, plot_format: str = "png") -> list[Path]:
        """Write what `--out` writes, and return the paths."""
        return self._save(out, plot_format)

    def __str__(self) -> str:
        return str(_report("terminal").plain_text(self._document()))

    def _repr_html_(self) -> str:
        return str(_report("page").html_fragment(self._document()))

    def _document(self) -> Any:
        return self._viewer().document(self)

    def _save(self, out: str | Path, plot_format: str, **options: Any) -> list[Path]:
        return list(_report("files").save(self, Path(out), plot_format, **options))

    def _viewer(self) -> Any:
        return _report(f"views.{self._view}")


def public_fields(record: Any) -> dict[str, Any]:
    """A dataclass as plain data, without the fields whose names start with an underscore."""
    return {name: _plain(value) for name, value in shallow_fields(record).items()}


def shallow_fields(record: Any) -> dict[str, Any]:
    """The same, with its values as they are."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name[0] != "_"}


def _plain(value: Any) -> Any:
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, Mapping):
        return {key: item if isinstance(item, _SCALARS) else _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Result):
        return value.to_dict()
    return public_fields(value) if is_dataclass(value) else value


def _report(module: str) -> Any:
    return importlib.import_module(f"cubevec.report.{module}")
