"""What NVIDIA's ModelOpt writes, in hf_quant_config.json or as a `quantization_config`."""

from dataclasses import replace

from cubevec.importers.models.compressed_tensors import read_compressed_tensors
from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.modules import plain_name
from cubevec.importers.models.precision import (
    UNQUANTISED,
    Precision,
    Quantisation,
    all_but_skipped,
    in_groups,
    named,
)
from cubevec.number_formats.catalog import FORMATS
from cubevec.reading.schema import canonical

_ALGORITHMS = {
    "no_quant": UNQUANTISED,
    **dict.fromkeys(("fp8", "fp8_per_channel_per_token", "fp8_pc_pt"), named("fp8_e4m3", "fp8_e4m3")),
    # "WO" says that the checkpoint has no scales for activations. Engines quantise those as they run.
    **dict.fromkeys(("fp8_pb_wo", "fp8_pb_real", "fp8_block_scales"), named("fp8_block", "fp8_block")),
    "mxfp8": named("mxfp8", "mxfp8"),
    "mxfp4": named("mxfp4", "mxfp4"),
    "w4a16_mxfp4": named("mxfp4"),
    "w4a8_mxfp4_fp8": named("mxfp4", "fp8_e4m3"),
    "w4a8_mxfp4_mxfp8": named("mxfp4", "mxfp8"),
    **dict.fromkeys(("nvfp4", "nvfp4_awq", "nvfp4_svd"), named("nvfp4", "nvfp4")),
    "w4a16_nvfp4": named("nvfp4"),
    "w4a8_nvfp4_fp8": named("nvfp4", "fp8_e4m3"),
    "w8a8_sq_per_channel": named("int8", "int8"),
    **dict.fromkeys(("w8a16", "int8_pb_wo"), named("int8")),
    **dict.fromkeys(("w4a16", "w4a16_awq", "w4a16_gptq"), named("int4")),
    "w4a8_awq": named("int4", "fp8_e4m3"),
}
_IN_GROUPS = ("int8_pb_wo", "w4a16_awq", "w4a16_gptq", "w4a8_awq")


def read_modelopt(settings: JsonObject) -> Quantisation:
    """The formats of the weights."""
    algorithm = canonical(settings.word("quant_algo"))
    if not algorithm and settings.has("config_groups"):
        return read_compressed_tensors(settings)
    settings.pass_over("config_groups", "group_size", "lora_rank")  # they repeat what the algorithm says
    if algorithm == "mixed_precision":
        layers = settings.section("quantized_layers")
        parts = {name: layers.section(name) for name in layers.values}
        quantisation = _mixed({plain_name(name): _precision(part) for name, part in parts.items()})
        settings.pass_over("exclude_modules")  # whatever is not listed
    else:
        parts = {"": settings}
        quantisation = all_but_skipped(settings, _precision(settings))
    if any(canonical(part.word("quant_algo")) == "nvfp4_svd" for part in parts.values()):
        warning = "NVFP4_SVD adds a low-rank branch to each linear. Its weights and its time are left out."
        return replace(quantisation, warnings=(warning,))
    return quantisation


def _precision(settings: JsonObject) -> Precision:
    if not settings.has("quant_algo"):
        return UNQUANTISED
    algorithm = settings.choice("quant_algo", _ALGORITHMS)
    precision = _ALGORITHMS[algorithm]
    if algorithm not in _IN_GROUPS:
        return precision
    element = "int8" if precision.w_dtype == FORMATS["int8"] else "int4"
    weights = in_groups(element, settings.whole("group_size", 128), settings.flag("has_zero_point"))
    return precision._replace(w_dtype=weights)


def _mixed(by_name: dict[str, Precision]) -> Quantisation:
    def precision_of(names: tuple[str, ...]) -> Precision:
        listed = (name.rsplit(".", cut)[0] for cut in range(3) for name in names)  # a parent covers its parts
        return next((by_name[name] for name in listed if name in by_name), UNQUANTISED)

    return Quantisation(precision_of, spared_groups=("router",))
