"""How a checkpoint is quantised: from `quantization_config`, or from the files that lie beside the config."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from cubevec.errors import InputError
from cubevec.importers.models.compressed_tensors import read_compressed_tensors
from cubevec.importers.models.expressions import Expressions
from cubevec.importers.models.json_file import JsonObject, read_json
from cubevec.importers.models.kv_cache import with_cache
from cubevec.importers.models.modelopt import read_modelopt
from cubevec.importers.models.modelslim import read_modelslim
from cubevec.importers.models.modules import Patterns, nested_names
from cubevec.importers.models.precision import (
    UNQUANTISED,
    Precision,
    Quantisation,
    all_but_skipped,
    in_groups,
    named,
    skip_list,
)
from cubevec.importers.models.unknown_keys import unknown_key_warnings
from cubevec.number_formats.catalog import FORMATS, NumberFormat

_Reader = Callable[[JsonObject], Quantisation]
_SCALES = {"float": "fp32", "ue8m0": "ue8m0"}


def _fp8(settings: JsonObject) -> Quantisation:
    element = "fp8_e5m2" if settings.word("fmt").lower() == "e5m2" else "fp8_e4m3"
    stored = FORMATS[element]
    if block := settings.wholes("weight_block_size"):
        if len(block) != 2 or 0 in block:
            raise settings.fault("weight_block_size", f"must be [rows, columns], not {block!r:.60}")
        scale = _SCALES[settings.choice("scale_fmt", _SCALES)] if settings.has("scale_fmt") else "fp32"
        stored = NumberFormat(element=element, scale=scale, block_rows=block[0], block_cols=block[1])
        if scale == "ue8m0" and stored not in FORMATS.values():  # only the MX formats round a scale down
            stored = stored.model_copy(update={"scale_rule": "round_up"})
    return all_but_skipped(settings, Precision(stored, stored))


def _w4afp8(settings: JsonObject) -> Quantisation:
    """INT4 routed experts with FP8 activations, and block FP8 everywhere else."""
    others = _fp8(settings.with_defaults({"weight_block_size": [128, 128]}))
    experts = Precision(in_groups("int4", settings.whole("group_size", 128)), FORMATS["fp8_e4m3"])

    def precision_of(names: tuple[str, ...]) -> Precision:
        precision = others.precision_of(names)
        return experts if ".experts." in names[0] and precision != UNQUANTISED else precision

    return Quantisation(precision_of)


def _integer_weights(settings: JsonObject, zero_point: bool) -> NumberFormat:
    bits = settings.whole("w_bit" if settings.has("w_bit") else "bits", 4)
    if bits not in (4, 8):
        raise settings.fault("bits", f"cubevec has integer formats of 4 and 8 bits, not {bits}")
    group_size = settings.whole(
        "q_group_size" if settings.has("q_group_size") else "group_size", 128, least=-1
    )
    return in_groups(f"int{bits}", group_size, zero_point)


def _awq(settings: JsonObject) -> Quantisation:
    """As in vLLM, any part of a module's name skips it, and a layer's experts are one module."""
    weights = Precision(_integer_weights(settings, settings.flag("zero_point", True)))
    parts = [part for part in skip_list(settings) if part]
    by_whole_parts = all_but_skipped(settings, weights)

    def precision_of(names: tuple[str, ...]) -> Precision:
        modules = nested_names(re.sub(r"(?<=\.experts)\..*", "", name) for name in names)
        is_skipped = any(part in module for module in modules for part in parts)
        return UNQUANTISED if is_skipped else by_whole_parts.precision_of(names)

    spared = ("router",) if settings.flag("lm_head") else ("router", "lm_head")
    return Quantisation(precision_of, spared_groups=spared)


def _gptq(settings: JsonObject) -> Quantisation:
    weights = Precision(_integer_weights(settings, zero_point=True))  # stored even where `sym` is true
    listed = settings.words("modules_in_block_to_quantize")
    chosen, with_lm_head = Patterns(listed or ["layers"], settings.where), settings.flag("lm_head")
    rules = settings.section("dynamic")
    exceptions = [_gptq_exception(settings, rule) for rule in rules.values]
    matcher = Expressions((re.sub(r"^[+-]:", "", rule) for rule in rules.values), rules.where)
    skipped = Patterns(skip_list(settings), settings.where)

    def precision_of(names: tuple[str, ...]) -> Precision:
        if skipped.select(names) or not (with_lm_head if "lm_head" in names else chosen.select(names)):
            return UNQUANTISED
        position = matcher.first_match(nested_names(names))
        return weights if position is None else exceptions[position]

    return Quantisation(precision_of, spared_groups=("router",))


def _gptq_exception(settings: JsonObject, rule: str) -> Precision:
    """A key of `dynamic` is a regular expression: after `-:` it skips modules, else it changes their bits."""
    if rule.startswith("-:"):
        return UNQUANTISED
    changed = settings.section("dynamic").section(rule).with_defaults(settings.values)
    return Precision(_integer_weights(changed, zero_point=True))


def _mxfp4(settings: JsonObject) -> Quantisation:
    """This method converts routed experts only, whatever its skip list leaves."""
    spared = ("attention", "indexer", "mlp", "shared_experts", "router", "lm_head")
    return replace(all_but_skipped(settings, named("mxfp4")), spared_groups=spared)


def _mxfp8(settings: JsonObject) -> Quantisation:
    return _fp8(settings.with_defaults({"weight_block_size": [1, 32], "scale_fmt": "ue8m0"}))


_METHODS: dict[str, _Reader] = {
    **dict.fromkeys(("fp8", "fbgemm_fp8"), _fp8),
    "w4afp8": _w4afp8,
    **dict.fromkeys(("awq", "auto_awq", "awq_marlin"), _awq),
    **dict.fromkeys(("gptq", "auto_gptq", "gptq_marlin"), _gptq),
    "compressed_tensors": read_compressed_tensors,
    **dict.fromkeys(("mxfp4", "gpt_oss_mxfp4"), _mxfp4),
    "mxfp8": _mxfp8,
    **{f"modelopt{kind}": read_modelopt for kind in ("", "_fp4", "_fp8", "_mxfp8", "_int8", "_mixed")},
    "ascend": read_modelslim,
}

# The first two outrank config.json, which their tools may copy unchanged from the original model.
_OVERRULING_FILES = {"quant_model_description*.json": read_modelslim, "hf_quant_config.json": read_modelopt}
_FALLBACK_FILES = {"quantize_config.json": _gptq, "quant_config.json": _awq}
SIDE_FILES = ("quant_model_description.json", "hf_quant_config.json", *_FALLBACK_FILES)
_CONFIG_KEYS = ("quantization_config", "compression_config")


def _read(reader: _Reader, settings: JsonObject) -> Quantisation:
    if reader is read_modelopt and settings.has("quantization"):
        settings = settings.section("quantization")
    settings.pass_over("quant_method")
    quantisation = with_cache(reader(settings), settings)
    unknown = unknown_key_warnings(settings, any_count=False)
    return replace(quantisation, warnings=(*quantisation.warnings, *unknown))


def _from_files(folder: Path, files: Mapping[str, _Reader]) -> Quantisation | None:
    present = sorted(folder.glob("*.json"))  # with broken links, so that those are refused
    for pattern, reader in files.items():
        for path in present:
            if fnmatch(path.name, pattern):
                return _read(reader, read_json(path))
    return None


def _from_config(config: JsonObject, text: JsonObject) -> Quantisation | None:
    for part in (config, text):
        for settings in map(part.section, _CONFIG_KEYS):
            if settings.has("quant_method"):
                return _read(_METHODS[settings.choice("quant_method", _METHODS)], settings)
            if settings.has("quant_algo") or settings.has("quantization"):
                return _read(read_modelopt, settings)
            if settings.values and not config.has("quantize"):
                raise settings.fault("quant_method", f"is missing; add one of {', '.join(_METHODS)}")
    if config.has("quantize"):
        raise InputError(
            f"{config.where}: 'quantize' says that msModelSlim made this checkpoint; "
            "put its quant_model_description.json in the same folder"
        )
    return None


def read_quantisation(config: JsonObject, text: JsonObject, folder: Path) -> Quantisation:
    """That of the checkpoint in `folder`. `text` is the part of its `config` that describes the decoder."""
    text.pass_over(*_CONFIG_KEYS)
    config.pass_over(*_CONFIG_KEYS)
    return (
        _from_files(folder, _OVERRULING_FILES)
        or _from_config(config, text)
        or _from_files(folder, _FALLBACK_FILES)
        or Quantisation()
    )
