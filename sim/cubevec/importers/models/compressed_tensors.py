"""The `quantization_config` that llm-compressor writes."""

import re
from collections.abc import Iterator

from cubevec.errors import suggestion
from cubevec.importers.models.expressions import Expressions
from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.modules import Patterns, nested_names
from cubevec.importers.models.precision import UNQUANTISED, Precision, Quantisation, in_groups, named
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.reading.schema import canonical

_ELEMENTS = {
    ("int", 4): "int4",
    ("int", 8): "int8",
    ("float", 4): "fp4_e2m1",
    ("float", 6): "fp6_e2m3",
    ("float", 8): "fp8_e4m3",
}
_FLOAT_GROUPS = {
    ("fp4_e2m1", 16): "nvfp4",
    ("fp4_e2m1", 32): "mxfp4",
    ("fp6_e2m3", 32): "mxfp6",
    ("fp8_e4m3", 32): "mxfp8",
}
_PRESETS = {
    "unquantized": UNQUANTISED,
    **dict.fromkeys(("w8a8", "int8"), named("int8", "int8")),
    "w8a16": Precision(in_groups("int8", 128)),
    "w4a16": Precision(in_groups("int4", 128)),
    "w4a16_asym": named("int4_g128"),
    "w4a8": Precision(in_groups("int4", 128), FORMATS["int8"]),
    "w4a4": Precision(in_groups("int4", 128), FORMATS["int4"]),
    "w4afp8": Precision(in_groups("int4", 128), FORMATS["fp8_e4m3"]),
    **dict.fromkeys(("fp8", "fp8_dynamic"), named("fp8_e4m3", "fp8_e4m3")),
    **{name: named(name, name) for name in ("fp8_block", "nvfp4", "mxfp4", "mxfp8")},
    **{f"{name}a16": named(name) for name in ("nvfp4", "mxfp4", "mxfp6", "mxfp8")},
    "mxfp6a8": named("mxfp6", "mxfp8"),
    "mxfp4xfp8": named("mxfp4", "fp8_block"),
}


def _block(arguments: JsonObject) -> list[int]:
    stated = arguments.values["block_structure"]
    if isinstance(stated, str) and (sides := re.fullmatch(r"(\d{1,6})x(\d{1,6})", stated)):
        return [int(side) for side in sides.groups()]
    block = arguments.wholes("block_structure")
    if len(block) != 2:
        raise arguments.fault("block_structure", f"must be [rows, columns], not {block!r:.60}")
    return block


def stated_format(group: JsonObject, key: str) -> NumberFormat | None:
    """The format that the arguments under `key` spell out. None is the model's own."""
    arguments = group.section(key)
    if not arguments.values:
        return None
    kind, bits = arguments.word("type", "int").lower(), arguments.whole("num_bits", 8)
    if bits == 16:
        return None
    element = _ELEMENTS.get((kind, bits))
    if element is None:
        raise arguments.fault("num_bits", f"cubevec has no {bits}-bit format of type '{kind}'")
    if arguments.has("block_structure"):
        rows, cols = _block(arguments)
        return NumberFormat(element=element, scale="fp32", block_rows=rows, block_cols=cols)
    group_size = arguments.whole("group_size", 0, least=-1)
    if key != "weights" and (element, group_size) == ("fp8_e4m3", 128):
        return FORMATS["fp8_block"]
    if (element, group_size) in _FLOAT_GROUPS:
        return FORMATS[_FLOAT_GROUPS[element, group_size]]
    return in_groups(element, group_size, zero_point=not arguments.flag("symmetric", True))


def _groups(groups: JsonObject) -> Iterator[tuple[list[str], Precision]]:
    """Each group's targets and precision. A group that only lists its targets is named after a preset."""
    for name, stated in groups.values.items():
        if isinstance(stated, list):
            if canonical(name) not in _PRESETS:
                raise groups.fault(name, f"cubevec has no such preset; {suggestion(name, _PRESETS)}")
            yield groups.words(name), _PRESETS[canonical(name)]
        else:
            group = groups.section(name)
            precision = Precision(stated_format(group, "weights"), stated_format(group, "input_activations"))
            yield group.words("targets") or ["Linear"], precision


def _warnings(settings: JsonObject, targets: list[str]) -> Iterator[str]:
    sparsity = settings.section("sparsity_config")
    if sparsity.word("sparsity_structure") == "2:4" or sparsity.word("format", "dense") != "dense":
        yield (
            f"{sparsity.where}: the weights are sparse, but they are counted and timed as dense. "
            "To time a 2:4 kernel, run an op's case with --set w_sparsity=2:4."
        )
    if classes := [repr(target) for target in targets if target[:1].isupper() and target != "Linear"]:
        yield f"{settings.where}: a target {', '.join(classes)} is ignored, as the only class known is Linear."


def read_compressed_tensors(settings: JsonObject) -> Quantisation:
    """As that library ranks targets: names, then expressions in alphabetical order, then the class."""
    ignored = Patterns(settings.words("ignore"), f"{settings.where}: ignore")
    groups = settings.section("config_groups")
    by_target = {target: precision for targets, precision in _groups(groups) for target in targets}
    expressions = sorted(target for target in by_target if target.startswith("re:"))
    matcher = Expressions((target.removeprefix("re:") for target in expressions), groups.where)
    listed: dict[Precision, list[str]] = {}
    for target, precision in by_target.items():
        if not target.startswith("re:"):
            listed.setdefault(precision, []).append(target)
    by_name = {precision: Patterns(targets, groups.where) for precision, targets in listed.items()}

    def precision_of(names: tuple[str, ...]) -> Precision:
        if ignored.select(names):
            return UNQUANTISED
        for precision, patterns in by_name.items():
            if patterns.select(names):
                return precision
        position = matcher.first_match(nested_names(names))
        return by_target.get("Linear" if position is None else expressions[position], UNQUANTISED)

    # lm_head is a Linear here, so it is quantised unless `ignore` names it.
    warnings = tuple(_warnings(settings, list(by_target)))
    return Quantisation(precision_of, spared_groups=("router",), warnings=warnings)
