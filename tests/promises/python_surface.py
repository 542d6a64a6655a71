"""What a Python program sees of cubevec is described here as plain data."""

import inspect
from dataclasses import fields, is_dataclass

from pydantic import BaseModel

import cubevec
from cubevec import plugin
from promises.releases import REQUIRED

# docs/kernels.md calls everything else on these objects internal.
DOCUMENTED = {
    "builder": "chip tensor launch",
    "chip": "cube_kind vector_kind",
    "tensor": "tile",
    "launch": "cores ring scratch blocks loop steps",
    "core": "stream",
    "ring": "fill drain",
    "stream": "load store move multiply vector barrier",
    "view": "part",
    "schedule": "with_defaults only stated",
}


def names():
    """The exported names are listed with their parameters, and each class with its bases and members."""
    exported = {name: getattr(cubevec, name) for name in cubevec.__all__}
    exported |= {f"plugin.{name}": getattr(plugin, name) for name in plugin.__all__}
    classes = {name: value for name, value in exported.items() if inspect.isclass(value)}
    found = {
        name: _parameters(value) if inspect.isfunction(value) else {} for name, value in exported.items()
    }
    for name, cls in classes.items():
        found[name]["(bases)"] = [other for other, base in classes.items() if base in cls.__mro__[1:]]
        if is_dataclass(cls):
            found[name]["(constructor)"] = _parameters(cls)
        if issubclass(cls, BaseModel):
            found[name]["(keys)"] = list(cls.model_fields)
        elif not name.startswith("plugin."):
            found[name] |= _members(cls, _public(cls))
    return found


def results():
    """Each function is called, and whatever can be reached from its result is listed by the way there."""
    cubevec.load_plugin("plugins/product.py")
    case, chip, alone = "cases/ascend-fp8.yaml", "chips/whole.yaml", {"workers": 1, "store": False}
    returned = {
        "run": cubevec.run(case),
        "compare": cubevec.compare(case, vary={"pipeline": ["serial", "overlapped"]}),
        "check": cubevec.check("plugins/product.yaml", barrier=False),
        "explain": cubevec.explain(chip=chip, m=16, n=64, k=64, **alone),
        "tune": cubevec.tune(case, space={"tile_n": [64, 128]}, batch_sizes=[16], **alone),
        "sweep": cubevec.sweep(case, vary={"m": "16..32:x2"}, **alone),
        "study": cubevec.study("study.yaml", **alone),
        "model": cubevec.model("model.yaml", chip="h100-sxm", kv_len=64, workers=1),
        "predict": cubevec.predict("tables/op_summary.csv", chip="ascend-910b3", tune=0, workers=1),
        "validate": cubevec.validate("tables/timings.csv", chip=chip, workers=1),
        "calibrate": cubevec.calibrate("tables/timings.csv", chip=chip, rounds=1, workers=1),
        "chips": cubevec.chips(chip),
        "workloads": cubevec.workloads(),
        "formats": (table := cubevec.formats(synthetic="gaussian", shape=(32, 64), only=["nvfp4"])),
        "formats[name]": table["nvfp4"],
    }
    return {path: members for name, value in returned.items() for path, members in _reached(name, value)}


def builder():
    """A kernel is run to get the objects that only a kernel is given, and their documented parts are listed."""
    seen = {}

    @plugin.kernel("look_at_the_builder", plugin.Case)
    def look(builder, case, schedule):
        fp16 = plugin.FORMATS["fp16"]
        tensor = builder.tensor("x", 8, 8, fp16)
        launch = builder.launch("look", [builder.chip.vector_kind])
        core = launch.cores[0]
        stream = core.stream("loader")
        ring = launch.ring("ring", stream, core.stream("user"), 1, [plugin.Tile("vector", 8, 8, fp16)])
        for _ in launch.blocks(*plugin.tile_blocks((8, 8), (8, 8))):
            with ring.fill() as (slot,):
                view = stream.load(slot, tensor.tile(0, 0, 8, 8))
            with ring.drain():
                seen.update(builder=builder, chip=builder.chip, tensor=tensor, launch=launch, core=core)
                seen.update(ring=ring, stream=stream, view=view, schedule=schedule)
        return schedule

    cubevec.run(op="look_at_the_builder", chip="chips/whole.yaml")
    return {
        role: _members(seen[role], [name for name in listed.split() if hasattr(seen[role], name)])
        for role, listed in DOCUMENTED.items()
    }


def _parameters(function):
    """Each parameter is described by the ways to pass it, so that gaining a way is no loss."""
    found = {REQUIRED: []}
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found |= {"*": [f"at {at}"]} if each.kind == each.VAR_POSITIONAL else {"**": []}
        elif not each.name.startswith("_"):
            ways = [f"at {at}"] * (each.kind != each.KEYWORD_ONLY)
            ways += ["by name"] * (each.kind != each.POSITIONAL_ONLY)
            found[each.name] = ways + [f"= {each.default!r}"] * (each.default is not each.empty)
            found[REQUIRED] += [each.name] * (each.default is each.empty)
    return found


def _public(owner):
    if isinstance(owner, BaseModel):
        return list(type(owner).model_fields)
    own = {*dir(owner), *(field.name for field in (fields(owner) if is_dataclass(owner) else ()))}
    return sorted(name for name in own - {*dir(Exception)} if not name.startswith("_"))


def _members(owner, names):
    methods = [name for name in names if inspect.isroutine(getattr(owner, name, None))]
    attributes = [name for name in names if name not in methods]
    return {"(attributes)": attributes} | {name: _parameters(getattr(owner, name)) for name in methods}


def _reached(path, value):
    if type(value).__module__.startswith("cubevec"):
        members = _members(value, _public(value))
        classes = [name for name in cubevec.__all__ if getattr(cubevec, name) in type(value).__mro__]
        yield path, members | {"(is)": classes}
        for name in members["(attributes)"]:
            yield from _reached(f"{path}.{name}", getattr(value, name))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _reached(f"{path}[]", item)
