"""YAML as plain data: no tags that run code, no duplicate keys, and a bounded size."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from cubevec.errors import InputError, errors_from
from cubevec.reading.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_VALUES
from cubevec.reading.text import read_text
from cubevec.reading.thousands import POINTED, Pointed, check_commas, one_or_two

_POINTED_TAG = "!pointed"
_TEXT_TAG = "tag:yaml.org,2002:str"
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float", "tag:yaml.org,2002:timestamp")
# Nobody means `0128` or `064` as octal, `2:4` in base 60, or a name such as `2026-01-31` as a date.
_YAML_1_1_NUMBER = re.compile(r"[+-]?0\d|.*:|\d{4}-\d")

_Loader: Any = type("_Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
_Loader.add_constructor(_POINTED_TAG, lambda _, node: Pointed(node.value))
yaml.SafeDumper.add_representer(Pointed, yaml.SafeDumper.represent_float)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping that the file holds."""
    data = parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))
    if not isinstance(data, dict):
        found = "nothing" if data is None else f"a {type(data).__name__}"
        raise InputError(f"{path}: expected lines of 'key: value', but found {found}")
    return data


def parse_yaml(text: str, source: str) -> Any:
    """The data in `text`. Errors start with `source`."""
    text = text.replace("\xa0", " ")
    loader = _Loader(text)
    try:
        _check_size(text, source)
        node = loader.get_single_node()
        if node is None:
            return None
        _check_node(node, source, depth=0)
        return loader.construct_document(node)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        hint = "; indent with spaces, not tabs" if "\n\t" in text else ""
        if text.lstrip().startswith("```"):
            hint = "; remove the lines of backticks around it"
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:
        # PyYAML's constructors let plain Python errors out for values such as `2026-13-45` and `!!bool x`.
        raise InputError(f"{source}: not valid YAML: {error}") from None
    finally:
        loader.dispose()


def _check_size(text: str, source: str) -> None:
    """Count from the event stream, before anything recursive runs or any alias is expanded."""
    values = 0
    anchored_values: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            anchored_values[anchor] = values - values_before
        values += anchored_values.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MAX_YAML_DEPTH:
            raise _too_deep(source)
        if values > MAX_YAML_VALUES:
            raise InputError(f"{source}: more than the limit of {MAX_YAML_VALUES:,} values, aliases included")


def _too_deep(source: str) -> InputError:
    return InputError(f"{source}: nested deeper than the limit of {MAX_YAML_DEPTH} levels")


def _retag_number(node: yaml.ScalarNode) -> None:
    if _YAML_1_1_NUMBER.match(node.value):
        node.tag = _TEXT_TAG
    elif POINTED.fullmatch(node.value):
        node.tag = _POINTED_TAG


def _check_commas(node: yaml.CollectionNode) -> None:
    """Between brackets or braces, YAML ends a value at the comma of `1,024`."""
    if isinstance(node, yaml.SequenceNode):
        gaps = ["," if _touch(*pair) else ", " for pair in pairwise(node.value)]
        check_commas("".join(gap + _bare(item) for gap, item in zip(["", *gaps], node.value, strict=False)))
        return
    for (_, before), (key, value) in pairwise(node.value):
        split = re.search(r"(?<!\w)\d{1,3},\d{3}(?!\d)", f"{_bare(before)},{_bare(key)}")
        if split and _touch(before, key) and not value.value:
            raise one_or_two(split[0])


def _bare(node: yaml.Node) -> str:
    """The text of a scalar without quotes; a stand-in for anything else."""
    return str(node.value) if isinstance(node, yaml.ScalarNode) and not node.style else "_"


def _touch(first: yaml.Node, second: yaml.Node) -> bool:
    end, start = first.end_mark, second.start_mark
    return bool((end.line, end.column + 1) == (start.line, start.column))


def _check_node(node: yaml.Node, source: str, depth: int) -> None:
    if depth > MAX_YAML_DEPTH:  # an alias inside its own anchor
        raise _too_deep(source)
    if isinstance(node, yaml.CollectionNode) and node.flow_style:
        line = f", line {node.start_mark.line + 1}" if node.start_mark.line else ""
        with errors_from(source + line):
            _check_commas(node)
    if isinstance(node, yaml.ScalarNode) and node.tag in _NUMBER_TAGS:
        _retag_number(node)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_node(item, source, depth + 1)
    elif isinstance(node, yaml.MappingNode):
        first_lines: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{source}, line {line}: a key must be a plain word")
            if key.value in first_lines:
                raise InputError(
                    f"{source}, line {line}: duplicate key '{key.value}' "
                    f"(first on line {first_lines[key.value]}); keep one of them"
                )
            first_lines[key.value] = line
            if key.tag != "tag:yaml.org,2002:merge":
                key.tag = _TEXT_TAG  # `on:` and `1:` are names here
            if key.value == "fit" and isinstance(value, yaml.SequenceNode):
                value.flow_style = False  # it holds two bounds, so `[1,100]` is in no doubt
            _check_node(value, source, depth + 1)
