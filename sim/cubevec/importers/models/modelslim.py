"""msModelSlim's quant_model_description.json: a quantisation type for each tensor, and a few global keys.

The format is the one that the msModelSlim manual (gitcode.com/Ascend/msmodelslim) calls AscendV1.
"""

from cubevec.errors import InputError, suggestion
from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.modules import plain_name
from cubevec.importers.models.precision import SCHEMES, UNQUANTISED, Precision, Quantisation, in_groups, named
from cubevec.number_formats.catalog import FORMATS, NumberFormat

_TYPES = {
    "FLOAT": UNQUANTISED,
    "W16A16S": UNQUANTISED,
    **dict.fromkeys(("W8A8", "W8A8_DYNAMIC", "W8A8_MIX", "W8A8S", "W8A8SC"), SCHEMES["w8a8"]),
    "W8A16": SCHEMES["w8a16"],
    "W4A16": named("int4"),
    **dict.fromkeys(("W4A8", "W4A8_DYNAMIC"), SCHEMES["w4a8"]),
    **dict.fromkeys(("W4A4_DYNAMIC", "W4A4_FLATQUANT_DYNAMIC"), SCHEMES["w4a4"]),
    **dict.fromkeys(("WFP8AFP8_DYNAMIC", "W8A8FP8_DYNAMIC"), named("fp8_e4m3", "fp8_e4m3")),
    "W8A8_MXFP8": SCHEMES["w8a8_mxfp8"],
    "W4A8_MXFP": SCHEMES["w4a8_mxfp4"],
    **dict.fromkeys(("W4A4_MXFP4", "W4A4_MXFP4_DUALSCALE", "W4A4_MXFP4_FLATQUANT"), SCHEMES["w4a4_mxfp4"]),
    "W4A16_MXFP4": named("mxfp4"),
}


def _precision(description: JsonObject, key: str) -> Precision:
    name = description.word(key).upper()
    if name not in _TYPES:
        raise description.fault(key, f"'{name}' is not a known quantisation type; {suggestion(name, _TYPES)}")
    precision = _TYPES[name]
    # One group size serves the whole file. The 8-bit activation types ignore it and scale whole rows.
    if precision.w_dtype is not None and (precision.w_dtype == FORMATS["int4"] or name == "W8A16"):
        group_size = description.whole("group_size", 0, least=-1)
        return precision._replace(w_dtype=in_groups(precision.w_dtype.element, group_size, scale="fp32"))
    return precision


def _kv_dtype(description: JsonObject) -> NumberFormat | None:
    stated = [description.word(key).upper() for key in ("kv_cache_type", "kv_quant_type", "fa_quant_type")]
    if any("FP8" in name for name in stated):
        return FORMATS["fp8_e4m3"]
    has_scales = any(key.endswith((".kv_cache_scale", ".fa_k.scale")) for key in description.values)
    return FORMATS["int8"] if has_scales or set(stated) - {"", "FLOAT"} else None


def read_modelslim(description: JsonObject) -> Quantisation:
    """A module that the description does not list is not quantised."""
    keys = {plain_name(key): key for key in description.values if key.endswith(".weight")}
    if not any(name.startswith("model.layers.") for name in keys):
        raise InputError(
            f"{description.where}: lists no tensor such as 'model.layers.0.self_attn.o_proj.weight'; "
            "put msModelSlim's whole quant_model_description.json beside config.json"
        )
    description.pass_over(*description.values)  # they are its tensors

    def precision_of(names: tuple[str, ...]) -> Precision:
        return next((_precision(description, keys[name]) for name in names if name in keys), UNQUANTISED)

    return Quantisation(precision_of, _kv_dtype(description), spared_groups=())
