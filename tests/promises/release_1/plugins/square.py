from cubevec.plugin import FORMATS, Case, Size, Tile, kernel, operation, tile_blocks


class Square(Case):
    m: Size
    n: Size


@operation("square")
def square_values(x):
    return x * x


@kernel("square", Square, reference=lambda case, inputs: {"out": inputs["x"] ** 2})
def square(builder, case, schedule):
    schedule = schedule.only("tile_m", "tile_n", "stages").with_defaults(tile_m=8, tile_n=1024, stages=2)
    tile, fp16 = (schedule.tile_m, schedule.tile_n), FORMATS["fp16"]
    x = builder.tensor("x", case.m, case.n, fp16)
    out = builder.tensor("out", case.m, case.n, fp16)

    launch = builder.launch("square", [builder.chip.vector_kind])
    loader, vector, storer = (launch.cores[0].stream(name) for name in ("loader", "vector", "storer"))
    inputs = launch.ring("inputs", loader, vector, schedule.stages, [Tile("vector", *tile, fp16)])
    outputs = launch.ring("outputs", vector, storer, schedule.stages, [Tile("vector", *tile, fp16)])

    for block in launch.blocks(*tile_blocks((case.m, case.n), tile)):
        where = (block.row, block.col, block.rows, block.cols)
        with inputs.fill() as (slot,):
            values = loader.load(slot, x.tile(*where))
        with inputs.drain(), outputs.fill() as (slot,):
            result = slot.part(block.rows, block.cols)
            vector.vector("square", result, [values], ["fp16_to_fp32", "mul_fp32", "fp32_to_fp16"])
        with outputs.drain():
            storer.store(out.tile(*where), result)
    return schedule
