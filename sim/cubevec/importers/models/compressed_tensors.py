"""The `quantization_config` that llm-compressor writes."""

import re

from cubevec.importers.models.json_file import Section
from cubevec.importers.models.modules import Patterns
from cubevec.importers.models.precision import UNQUANTISED, Precision, Quantisation, in_groups
from cubevec.number_formats.catalog import FORMATS, NumberFormat

_ELEMENTS = {("int", 4): "int4", ("int", 8): "int8", ("float", 4): "fp4_e2m1", ("float", 8): "fp8_e4m3"}
_FLOAT_GROUPS = {
    ("fp4_e2m1", 16): "nvfp4",
    ("fp4_e2m1", 32): "mxfp4",
    ("fp8_e4m3", 32): "mxfp8",
}


def _block(arguments: Section) -> list[int]:
    stated = arguments.values["block_structure"]
    if isinstance(stated, str) and (sides := re.fullmatch(r"(\d{1,6})x(\d{1,6})", stated)):
        return [int(side) for side in sides.groups()]
    block = arguments.wholes("block_structure")
    if len(block) != 2:
        raise arguments.fault("block_structure", f"must be [rows, columns], not {block!r:.60}")
    return block


def _format(group: Section, key: str) -> NumberFormat | None:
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


def read_compressed_tensors(settings: Section) -> Quantisation:
    """A group that targets a module by name outranks one that targets every `Linear`."""
    ignored = Patterns(settings.words("ignore"), f"{settings.where}: ignore")
    groups = settings.section("config_groups")
    by_name: list[tuple[Patterns, Precision]] = []
    of_any_linear = UNQUANTISED
    for group in map(groups.section, groups.values):
        precision = Precision(_format(group, "weights"), _format(group, "input_activations"))
        targets = group.words("targets") or ["Linear"]
        by_name.append((Patterns(targets, f"{group.where}: targets"), precision))
        if "Linear" in targets:
            of_any_linear = precision

    def precision_of(names: tuple[str, ...]) -> Precision:
        if ignored.select(names):
            return UNQUANTISED
        return next((precision for targets, precision in by_name if targets.select(names)), of_any_linear)

    # lm_head is a Linear here, so it is quantised unless `ignore` names it.
    return Quantisation(precision_of, _format(settings, "kv_cache_scheme"), spared_groups=("router",))
