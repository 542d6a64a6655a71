"""Rewrite the manual's reference pages from the code. `make docs` runs this."""

import dataclasses
import inspect
import json
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import typer
import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import cubevec
from cubevec.cli.app import app
from cubevec.graph.model.step import ModelStep
from cubevec.graph.result import GraphResult
from cubevec.graph.training.run import TrainingRun
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.software import Server, Trainer
from cubevec.importers.models.shape import ModelShape
from cubevec.importers.study_file import Study
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.case import CASE_TYPES, Case
from cubevec.reading.docstrings import field_docstrings
from cubevec.studies.groups import grouped
from cubevec.studies.serving.deployment import Deployment

FOLDER = Path(__file__).parent / "reference"
NOTICE = "This page is generated from the code by `make docs`."
WORDS = {int: "whole number", float: "number", bool: "true or false", str: "text", Path: "file"}
WORDS |= {NumberFormat: "number format", Any: "anything"}
SHARED_MEANINGS = yaml.safe_load(FOLDER.with_name("shared_keys.yaml").read_text(encoding="utf-8"))
RESULTS = {
    "run": cubevec.RunResult,
    "several ops": GraphResult,
    "model": cubevec.ModelResult,
    "run, of a program or a trace": cubevec.ProgramResult,
    "compare": cubevec.ComparisonReport,
    "explain": cubevec.ExplainResult,
    "tune": cubevec.TuneResult,
    "check": cubevec.CheckResult,
    "serve": cubevec.ServeResult,
    "train": cubevec.TrainResult,
    "sweep and study": cubevec.StudyReport,
    "predict": cubevec.PredictResult,
    "validate": cubevec.ValidateResult,
    "calibrate": cubevec.CalibrateResult,
    "formats": cubevec.FormatTable,
}


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    cells = [list(header), *(list(row) for row in rows)]
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in cells
    ]
    return "\n".join([lines[0], "|---" * len(cells[0]) + "|", *lines[1:]]) if lines[1:] else ""


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def summary(described: Any) -> str:
    return inspect.cleandoc(described.__doc__ or "")


def fields_of(record: type) -> dict[str, Any]:
    """Each key with its type."""
    if issubclass(record, BaseModel):
        return {key: field.annotation for key, field in record.model_fields.items()}
    hints = get_type_hints(record)
    names = [field.name for field in dataclasses.fields(record) if field.compare and field.name[0] != "_"]
    computed = ("passed", "relative_error") if record is cubevec.CheckResult else ()
    return {key: get_type_hints(getattr(record, key).fget)["return"] for key in computed} | {
        key: hints[key] for key in names
    }


def default_of(record: type, key: str) -> str:
    field = record.model_fields[key]
    if field.is_required():
        return "none"
    if isinstance(field.default, NumberFormat):
        return f"`{field.default.element}`"
    if field.default_factory or field.default in (None, "", ()):
        return ""
    plain = to_jsonable_python(field.default, fallback=str)
    return f"`{plain if isinstance(plain, str) else json.dumps(plain)}`"


class Page:
    """A section for each record that is added, and for each that those mention."""

    def __init__(self, title: str, introduction: str) -> None:
        self._parts = [f"# {title}", f"{NOTICE} {introduction}"]
        self._headings: dict[type, str] = {}

    def text(self, records: Mapping[str, type], shared: type | None = None) -> str:
        """A record that extends `shared` leaves out the keys of that one."""
        self._headings = {record: heading for heading, record in records.items()}
        done = 0
        while done < len(self._headings):
            record, heading = list(self._headings.items())[done]
            self._parts += [f"## {heading}", *self._section(record, shared)]
            done += 1
        return "\n\n".join(filter(None, self._parts)) + "\n"

    def _section(self, record: type, shared: type | None) -> Iterator[str]:
        keys, texts = fields_of(record), SHARED_MEANINGS | field_docstrings(record)
        yield summary(record)
        if shared and record is not shared and issubclass(record, shared):
            keys = {key: kind for key, kind in keys.items() if key not in fields_of(shared)}
            yield f"It also has the keys of {self._kind(shared)}."
        texts |= {
            key: summary(own)
            for key, own in inspect.getmembers_static(record, lambda own: isinstance(own, property))
        }
        is_input = issubclass(record, BaseModel)
        yield table(
            ["key", "values", *(["default"] if is_input else []), "meaning"],
            (
                [
                    f"`{key}`",
                    self._kind(kind),
                    *([default_of(record, key)] if is_input else []),
                    texts.get(key, ""),
                ]
                for key, kind in keys.items()
            ),
        )

    def _kind(self, kind: Any) -> str:
        origin, parts = get_origin(kind), [part for part in get_args(kind) if part not in (type(None), ...)]
        if origin is Annotated:
            return self._kind(parts[0])
        if origin is Literal:
            return ", ".join(f"`{part}`" for part in parts)
        if origin in (Union, types.UnionType):
            return " or ".join(dict.fromkeys(map(self._kind, parts)))
        if origin in (dict, Mapping):
            return f"mapping to {self._kind(parts[1])}"
        if origin in (tuple, list):
            return f"list of {self._kind(parts[0])}"
        if kind in WORDS:
            return WORDS[kind]
        if isinstance(kind, type) and (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind)):
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind.__name__.removesuffix("Spec")).lower()
            heading = self._headings.setdefault(kind, name)
            return f"[{heading}](#{anchor(heading)})"
        return ""


def commands_page() -> str:
    parts = ["# Commands", f"{NOTICE} Each command is also a Python function of the same name."]
    for name, command in typer.main.get_command(app).commands.items():
        rows = (
            (
                ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
                if option.opts[0].startswith("-")
                else (option.metavar or option.name).upper(),
                option.help or "",
            )
            for option in command.params
            if not option.hidden
        )
        parts += [f"## {name}", inspect.cleandoc(command.help), table(("argument", "meaning"), rows)]
    return "\n\n".join(parts) + "\n"


def pages() -> dict[str, str]:
    """The text of each, by its file's name."""
    ops = grouped(CASE_TYPES.names(), lambda op: CASE_TYPES[op])
    cases = {"every case": Case, "schedule": Schedule}
    cases |= {
        ", ".join(names): record
        for record, names in sorted(ops.items(), key=lambda item: item[1] != ["matmul"])
        if record.__module__.startswith("cubevec.") and names != ["triton"]
    }
    inputs = "A default of none means that the key must be stated, unless its meaning says otherwise."
    systems = {"a step": ModelStep, "serve": Deployment, "server": Server, "train": TrainingRun}
    return {
        "commands.md": commands_page(),
        "cases.md": Page(
            "Case and schedule keys",
            f"`op` chooses a section below, and is `matmul` by default. {inputs}",
        ).text(cases, Case),
        "chips.md": Page(
            "Chip keys",
            "A file may leave out most keys. `cubevec chips FILE` shows what was assumed for those, "
            "which takes the place of the default below.",
        ).text({"the top level": Chip}),
        "models.md": Page("Model, serving and training keys", inputs).text(
            systems | {"trainer": Trainer, "a model file": ModelShape}
        ),
        "studies.md": Page("Study keys", inputs).text({"the top level": Study}),
        "results.md": Page(
            "Results",
            "These are the attributes of each command's Python result, and the keys of its JSON. The JSON of "
            "`formats`, `predict`, `sweep` and `study` lays some of them out as plain rows. "
            "A key ends in its unit, and a share runs from 0 to 1.",
        ).text(RESULTS, GraphResult),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    for file_name, text in pages().items():
        (folder / file_name).write_text(text, encoding="utf-8")
