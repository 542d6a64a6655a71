"""What users may write, and what cubevec makes of it, is described here as plain data."""

import cubevec
from cubevec.plugin import FORMATS
from promises.releases import read


def file_keys():
    """The schemas of case, chip and study files give every key path, with the words that it may hold."""
    schemas = {kind: cubevec.schema(kind) for kind in ("case", "chip", "study")}
    return {kind: sorted(set(_keys(schema, schema, ""))) for kind, schema in schemas.items()}


def ops():
    """Each op is run with all of its keys. The first run, which states few, also gives their defaults."""
    found = {}
    for entry in read("ops.yaml"):
        for op in entry["ops"]:
            first, *others = (
                cubevec.run(chip="h100-sxm", op=op, **entry["needs"] | more).case
                for more in ({}, *entry["more"])
            )
            found[op] = {"case": first, "more": sorted({key for case in others for key in case} - {*first})}
    return found


def bundled():
    """The bundled chips, workloads and number formats are listed, and each alias with the chip that it finds."""
    found = {"chip": [chip.name for chip in cubevec.chips()], "format": list(FORMATS)}
    for workload in cubevec.workloads():
        found.setdefault(workload.kind, []).append(workload.name)
    return found | {"alias": {alias: cubevec.chips(alias)[0].name for alias in read("aliases.yaml")}}


def readings():
    """A model and a study give what follows from their files alone, and the ring plugin also its time."""
    model = cubevec.model("model.yaml", chip="h100-sxm", kv_len=128, workers=1).to_dict()
    study = cubevec.study("study.yaml", workers=1, store=False).to_dict()
    cubevec.load_plugin("plugins/product.py")
    row_keys = ("section", "case", "variant", "m", "size", "published.time_us", "failure")
    return {
        "model": _picked(model, "model", "total_params", "active_params", "weight_bytes", "kv_cache_bytes"),
        "study": _picked(study, "title", "text", "assumptions"),
        "crossovers": [
            _picked(one, "x", "metric", "value", "before", "after") for one in study["crossovers"]
        ],
        "sections": [_picked(one, "name", "title", "text", "axes", "excluded") for one in study["sections"]],
        "rows": [_picked(row, *row_keys) for row in study["rows"]],
        "product": _picked(cubevec.run("plugins/product.yaml").to_dict(), "time_us", "flops"),
    }


def _picked(data, *keys):
    return {key: data[key] for key in keys}


def _keys(part, schema, path):
    """Any value of a chip may be a figure with its origin, whose keys are listed only for the clock."""
    if "$ref" in part:
        part = schema["$defs"][part["$ref"].rpartition("/")[2]]
    properties = part.get("properties", {})
    if "origin" in properties and path != ".clock_mhz":
        return
    if not path.endswith((".chip", ".extends", "_dtype")):  # `bundled` lists these words
        yield from (f"{path} = {word}" for word in part.get("enum", ()))
    for key, inner in properties.items():
        yield f"{path}.{key}"
        yield from _keys(inner, schema, f"{path}.{key}")
    for inner in (*part.get("anyOf", ()), *part.get("oneOf", ()), part.get("items", {})):
        yield from _keys(inner, schema, path) if inner else ()
    if isinstance(part.get("additionalProperties"), dict):
        yield from _keys(part["additionalProperties"], schema, f"{path}.*")
