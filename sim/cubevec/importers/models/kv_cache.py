"""The format of the KV cache, which any method's settings may state by a name or spelled out."""

from dataclasses import replace

from cubevec.importers.models.compressed_tensors import stated_format
from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.precision import Quantisation
from cubevec.number_formats.catalog import FORMATS
from cubevec.reading.schema import canonical

_KEYS_AND_VALUES = {
    "fp8": ("fp8_e4m3", "fp8_e4m3"),
    "fp8_e4m3": ("fp8_e4m3", "fp8_e4m3"),
    "fp8_e5m2": ("fp8_e5m2", "fp8_e5m2"),
    "int8": ("int8", "int8"),
    "fp8_k_nvfp4_v": ("fp8_e4m3", "nvfp4"),
    "nvfp4": ("nvfp4", "nvfp4"),
    "nvfp4_affine": ("nvfp4", "nvfp4"),
}
"""The widest first."""


def with_cache(quantisation: Quantisation, settings: JsonObject) -> Quantisation:
    """With the cache's format, if the settings state one."""
    settings.pass_over("kv_cache_scheme", "kv_cache_quantized_layers")
    key = "kv_cache_quant_algo" if settings.has("kv_cache_quant_algo") else "kv_cache_scheme"
    if isinstance(settings.values.get(key), dict):
        return replace(quantisation, kv_dtype=stated_format(settings, key))
    name = canonical(settings.word(key))
    if name in ("", "none", "no_quant"):
        return quantisation
    if name == "mixed_precision":
        layers = settings.section("kv_cache_quantized_layers")
        used = {layers.section(layer).choice("quant_algo", _KEYS_AND_VALUES) for layer in layers.values}
        name = next((known for known in _KEYS_AND_VALUES if known in used), "fp8")
        warning = f"The KV cache's format differs between layers. All are counted as {name.upper()}."
        quantisation = replace(quantisation, warnings=(*quantisation.warnings, warning))
    else:
        name = settings.choice(key, _KEYS_AND_VALUES)
    keys, values = (FORMATS[each] for each in _KEYS_AND_VALUES[name])
    return replace(quantisation, kv_dtype=keys, value_dtype=None if values == keys else values)
