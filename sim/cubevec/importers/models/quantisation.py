"""How a checkpoint is quantised: from `quantization_config`, or from the files that lie beside the config."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from cubevec.errors import InputError, suggestion
from cubevec.importers.models.compressed_tensors import read_compressed_tensors
from cubevec.importers.models.families import text_config
from cubevec.importers.models.json_file import Section, read_json
from cubevec.importers.models.modelslim import read_modelslim
from cubevec.importers.models.modules import Patterns, plain_name
from cubevec.importers.models.precision import UNQUANTISED, Precision, Quantisation, in_groups, named
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.reading.schema import canonical

_SKIP_KEYS = ("modules_to_not_convert", "ignored_layers", "exclude_modules", "ignore")


def _skipped(settings: Section) -> Patterns:
    return Patterns((name for key in _SKIP_KEYS for name in settings.words(key)), settings.where)


def _all_but_skipped(settings: Section, precision: Precision) -> Quantisation:
    skipped = _skipped(settings)
    return Quantisation(lambda names: UNQUANTISED if skipped.select(names) else precision)


def _fp8(settings: Section) -> Quantisation:
    element = "fp8_e5m2" if settings.word("fmt").lower() == "e5m2" else "fp8_e4m3"
    stored = FORMATS[element]
    if block := settings.wholes("weight_block_size"):
        if len(block) != 2 or 0 in block:
            raise settings.fault("weight_block_size", f"must be [rows, columns], not {block!r:.60}")
        stored = NumberFormat(element=element, scale="fp32", block_rows=block[0], block_cols=block[1])
    return _all_but_skipped(settings, Precision(stored, stored))


def _integer_weights(settings: Section, zero_point: bool) -> NumberFormat:
    bits = settings.whole("w_bit" if settings.has("w_bit") else "bits", 4)
    if bits not in (4, 8):
        raise settings.fault("bits", f"cubevec has integer formats of 4 and 8 bits, not {bits}")
    group_size = settings.whole(
        "q_group_size" if settings.has("q_group_size") else "group_size", 128, least=-1
    )
    return in_groups(f"int{bits}", group_size, zero_point)


def _awq(settings: Section) -> Quantisation:
    return _all_but_skipped(
        settings, Precision(_integer_weights(settings, settings.flag("zero_point", True)))
    )


def _gptq(settings: Section) -> Quantisation:
    weights = Precision(_integer_weights(settings, zero_point=True))  # stored even where `sym` is true
    listed = settings.words("modules_in_block_to_quantize")
    chosen, with_lm_head = Patterns(listed or ["layers"], settings.where), settings.flag("lm_head")
    exceptions = [_gptq_exception(settings, rule) for rule in settings.section("dynamic").values]
    skipped = _skipped(settings)

    def precision_of(names: tuple[str, ...]) -> Precision:
        if skipped.select(names) or not (with_lm_head if "lm_head" in names else chosen.select(names)):
            return UNQUANTISED
        return next((precision for patterns, precision in exceptions if patterns.select(names)), weights)

    return Quantisation(precision_of, spared_groups=("router",))


def _gptq_exception(settings: Section, rule: str) -> tuple[Patterns, Precision]:
    """A key of `dynamic` is a regular expression: after `-:` it skips modules, else it changes their bits."""
    patterns = Patterns(["re:" + re.sub(r"^[+-]:", "", rule)], f"{settings.where}: dynamic")
    if rule.startswith("-:"):
        return patterns, UNQUANTISED
    changed = settings.section("dynamic").section(rule).with_defaults(settings.values)
    return patterns, Precision(_integer_weights(changed, zero_point=True))


def _mxfp4(settings: Section) -> Quantisation:
    """This method converts routed experts only, whatever its skip list leaves."""
    spared = ("attention", "indexer", "mlp", "shared_experts", "router", "lm_head")
    return replace(_all_but_skipped(settings, named("mxfp4")), spared_groups=spared)


_MODELOPT = {
    "fp8": named("fp8_e4m3", "fp8_e4m3"),
    "fp8_per_channel_per_token": named("fp8_e4m3", "fp8_e4m3"),
    "fp8_pb_wo": named("fp8_block"),
    "mxfp8": named("mxfp8", "mxfp8"),
    "nvfp4": named("nvfp4", "nvfp4"),
    "nvfp4_awq": named("nvfp4", "nvfp4"),
    "w4a16_nvfp4": named("nvfp4"),
    "w4a8_nvfp4_fp8": named("nvfp4", "fp8_e4m3"),
    "w4a8_mxfp4_fp8": named("mxfp4", "fp8_e4m3"),
    "w8a8_sq_per_channel": named("int8", "int8"),
    "w8a16": named("int8"),
    "w4a16": named("int4"),
    "w4a16_awq": named("int4_g128"),
    "w4a8_awq": named("int4_g128", "fp8_e4m3"),
}
_MODELOPT_CACHES = {"fp8": "fp8_e4m3", "int8": "int8", "nvfp4": "nvfp4"}


def _choice(settings: Section, key: str, known: Mapping[str, object]) -> str:
    name = canonical(settings.word(key))
    if name not in known:
        raise settings.fault(key, f"'{settings.word(key)}' is not known; {suggestion(name, known)}")
    return name


def _modelopt_precision(settings: Section) -> Precision:
    if not settings.has("quant_algo"):
        return UNQUANTISED
    precision = _MODELOPT[_choice(settings, "quant_algo", _MODELOPT)]
    if precision.w_dtype == FORMATS["int4_g128"]:
        weights = in_groups("int4", settings.whole("group_size", 128), settings.flag("has_zero_point"))
        return precision._replace(w_dtype=weights)
    return precision


def _modelopt_mixed(layers: Section) -> Quantisation:
    by_name = {plain_name(name): _modelopt_precision(layers.section(name)) for name in layers.values}

    def precision_of(names: tuple[str, ...]) -> Precision:
        listed = (name.rsplit(".", cut)[0] for cut in range(3) for name in names)  # a parent covers its parts
        return next((by_name[name] for name in listed if name in by_name), UNQUANTISED)

    return Quantisation(precision_of, spared_groups=("router",))


def _modelopt(settings: Section) -> Quantisation:
    if settings.has("quantization"):
        settings = settings.section("quantization")
    if canonical(settings.word("quant_algo")) == "mixed_precision":
        quantisation = _modelopt_mixed(settings.section("quantized_layers"))
    elif settings.has("config_groups") and not settings.has("quant_algo"):
        return read_compressed_tensors(settings)
    else:
        quantisation = _all_but_skipped(settings, _modelopt_precision(settings))
    if settings.has("kv_cache_quant_algo"):
        cache = _MODELOPT_CACHES[_choice(settings, "kv_cache_quant_algo", _MODELOPT_CACHES)]
        return replace(quantisation, kv_dtype=FORMATS[cache])
    if settings.has("kv_cache_scheme"):
        return replace(quantisation, kv_dtype=FORMATS["fp8_e4m3"])
    return quantisation


_METHODS: dict[str, Callable[[Section], Quantisation]] = {
    "fp8": _fp8,
    "fbgemm_fp8": _fp8,
    "awq": _awq,
    "gptq": _gptq,
    "compressed_tensors": read_compressed_tensors,
    "mxfp4": _mxfp4,
    "modelopt": _modelopt,
    "ascend": read_modelslim,
}

# The first two outrank config.json, which their tools may copy unchanged from the original model.
_OVERRULING_FILES = {"quant_model_description*.json": read_modelslim, "hf_quant_config.json": _modelopt}
_FALLBACK_FILES = {"quantize_config.json": _gptq, "quant_config.json": _awq}
SIDE_FILES = ("quant_model_description.json", "hf_quant_config.json", *_FALLBACK_FILES)


def _from_files(folder: Path, files: Mapping[str, Callable[[Section], Quantisation]]) -> Quantisation | None:
    for pattern, read in files.items():
        if paths := sorted(folder.glob(pattern)):
            return read(read_json(paths[0]))
    return None


def _from_config(config: Section) -> Quantisation | None:
    for part in (config, text_config(config)):
        for key in ("quantization_config", "compression_config"):
            settings = part.section(key)
            if settings.has("quant_method"):
                return _METHODS[_choice(settings, "quant_method", _METHODS)](settings)
            if settings.has("quant_algo"):
                return _modelopt(settings)
            if settings.values and not config.has("quantize"):
                raise settings.fault("quant_method", f"is missing; add one of {', '.join(_METHODS)}")
    if config.has("quantize"):
        raise InputError(
            f"{config.where}: 'quantize' says that msModelSlim made this checkpoint; "
            "put its quant_model_description.json in the same folder"
        )
    return None


def read_quantisation(config: Section, folder: Path) -> Quantisation:
    """The quantisation of the checkpoint in `folder`, whose config.json is `config`."""
    return (
        _from_files(folder, _OVERRULING_FILES)
        or _from_config(config)
        or _from_files(folder, _FALLBACK_FILES)
        or Quantisation()
    )
