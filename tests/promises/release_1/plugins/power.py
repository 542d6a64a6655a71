"""A kernel whose operation and reference are registered as docs/checking.md taught."""

from cubevec.numerics.execution.operations import OPERATIONS
from cubevec.numerics.references import REFERENCES, Reference
from cubevec.plugin import FORMATS, Case, Size, Tile, kernel, tile_blocks

OPERATIONS.add("power", lambda call: call.inputs[0] ** call.attributes["exponent"])


class Square(Reference):
    def outputs(self, case, inputs):
        return {"y": inputs["x"] ** 2}  # by tensor name, each batch x rows x cols


REFERENCES.add("power", Square())


class Power(Case):
    exponent: Size = 2


@kernel("power", Power)
def power(builder, case, schedule):
    tile = Tile("vector", 8, 64, FORMATS["fp32"])
    x, y = (builder.tensor(name, 32, 64, FORMATS["fp32"]) for name in "xy")
    launch = builder.launch("power", [builder.chip.vector_kind])
    loader, vector, storer = (launch.cores[0].stream(name) for name in ("loader", "vector", "storer"))
    inputs = launch.ring("inputs", loader, vector, 1, [tile])
    outputs = launch.ring("outputs", vector, storer, 1, [tile])
    for block in launch.blocks(*tile_blocks((32, 64), (8, 64))):
        with inputs.fill() as (values,):
            loader.load(values, x.tile(block.row, 0, 8, 64))
        with inputs.drain(), outputs.fill() as (result,):
            vector.vector("power", result, [values], ["mul_fp32"], exponent=case.exponent)
        with outputs.drain():
            storer.store(y.tile(block.row, 0, 8, 64), result)
    return schedule.only()
