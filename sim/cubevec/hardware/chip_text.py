"""A chip file as text: which file states a figure, and new values that leave its comments alone."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from cubevec.errors import InputError
from cubevec.hardware.chip_file import find_chip
from cubevec.hardware.residuals import Residuals
from cubevec.reading.limits import MAX_YAML_BYTES
from cubevec.reading.schema import canonical
from cubevec.reading.text import read_text


class ChipText:
    """The text of one file that has been read as a chip."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path, MAX_YAML_BYTES)
        root = yaml.compose(self._text.replace("\xa0", " "), Loader=yaml.SafeLoader)
        assert isinstance(root, yaml.MappingNode)
        self._root = root
        self._nodes = dict(_walk(self._root, ""))

    def states(self, key: str) -> bool:
        """Whether this very file gives the dotted key a value."""
        return key in self._nodes

    def lineage(self) -> "list[ChipText]":
        """This file, the one that it extends, and so on."""
        parent = self._nodes.get("extends")
        if parent is None or parent.tag.endswith(":null"):
            return [self]
        return [self, *ChipText(find_chip(parent.value, self.path.parent).resolve()).lineage()]

    def with_fitted(self, values: Mapping[str, float], residuals: Residuals | None = None) -> str:
        """The text with these values, marked as fitted. Keys that it lacks go at its end."""
        edits = [edit for key in values if self.states(key) for edit in self._edits(key, values[key])]
        text = self._text
        added = [fitted_line(key, value) for key, value in values.items() if not self.states(key)]
        if residuals:
            new = residuals_text(residuals, " " * self._root.start_mark.column)
            if old := self._nodes.get("residuals"):
                start, end = _span(old)  # a mapping in block style ends where the next key starts
                edits.append((start, start + len(text[start:end].rstrip()), new))
            else:
                added.append(f"residuals: {new}")
        if added and self._root.flow_style:
            inside = self._root.start_mark.index + 1
            edits.append((inside, inside, "".join(f"{line}, " for line in added)))
        elif added:
            end = self._root.end_mark.index
            indent = " " * self._root.start_mark.column
            lines = "".join(f"{indent}{line}\n" for line in added)
            edits.append((end, end, lines if text[:end].endswith("\n") else f"\n{lines}"))
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _edits(self, key: str, value: float) -> Iterator[tuple[int, int, str]]:
        node, number = self._nodes[key], self._nodes.get(f"{key}.value")
        if sum(other is (number or node) for other in self._nodes.values()) > 1 or (
            self._text[(number or node).start_mark.index] == "&"
        ):
            raise InputError(f"{self.path}: {key} is shared through a YAML anchor; write a new file with -o")
        if number is None:
            yield *_span(node), _figure(value)
            return
        yield *_span(number), _number(value)
        origin, source = self._nodes.get(f"{key}.origin"), self._nodes.get(f"{key}.source")
        if origin is None and isinstance(node, yaml.MappingNode):
            first = node.value[0][0].start_mark
            gap = ", " if node.flow_style else "\n" + " " * first.column
            yield first.index, first.index, f"origin: fitted{gap}"
        if origin is not None and origin.value != "fitted":
            yield *_span(origin), "fitted"
            if source is not None:  # it no longer stands behind the value
                yield *_span(source), "cubevec calibrate"


def fitted_line(key: str, value: float) -> str:
    """A line of a chip file."""
    return f"{key}: {_figure(value)}"


def residuals_text(residuals: Residuals, indent: str = "") -> str:
    """The value of a chip file's `residuals`, with a line for each kind."""
    listed = (each.model_dump(mode="json", exclude_defaults=True) for each in residuals.kinds)
    kinds = "".join(f"\n{indent}  {_flow(each)}," for each in listed)
    return (
        f'{{format_version: {residuals.format_version}, hardware: "{residuals.hardware}", kinds: [{kinds}]}}'
    )


def _flow(data: object) -> str:
    return yaml.safe_dump(data, default_flow_style=True, sort_keys=False, width=float("inf")).strip()


def _figure(value: float) -> str:
    return f"{{value: {_number(value)}, origin: fitted}}"


def _number(value: float) -> str:
    return f"{value:.9f}".rstrip("0").removesuffix(".")


def _span(node: yaml.Node) -> tuple[int, int]:
    return node.start_mark.index, node.end_mark.index


def _walk(node: yaml.Node, prefix: str) -> Iterator[tuple[str, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            dotted = prefix + canonical(key.value)
            yield dotted, value
            yield from _walk(value, f"{dotted}.")
