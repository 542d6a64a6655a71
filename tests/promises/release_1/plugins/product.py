"""Twice a matrix product, written with the parts of the ring builder that the tutorial leaves out."""

import numpy as np

from cubevec.plugin import FORMATS, Case, Dtype, InputError, Size, Tile, kernel, tile_blocks

EDGE, DEPTH = 64, 128
FP32 = FORMATS["fp32"]


class Product(Case):
    m: Size
    n: Size
    k: Size
    a_dtype: Dtype = FORMATS["fp16"]
    barrier: bool = True
    """Without it, a core reads rows that another may not have written yet."""


def reference(case, inputs):
    return {"out": 2 * inputs["a"] @ inputs["w"].transpose(0, 2, 1)}


@kernel("product", Product, reference=reference)
def product(builder, case, schedule):
    if case.m % EDGE or case.m > EDGE * builder.chip.cores[builder.chip.vector_kind].count:
        raise InputError(f"m: must be a multiple of {EDGE}, with at most that many rows for each vector core")
    schedule = schedule.only("stages", "order").with_defaults(stages=2, order="column")
    a = builder.tensor("a", case.m, case.k, case.a_dtype)
    w = builder.tensor("w", case.n, case.k, case.a_dtype, batch=1, layout="kn")
    once, twice = (builder.tensor(name, case.m, case.n, FP32, temporary=True) for name in ("once", "twice"))
    multiply(builder, schedule, a, w, once, case)
    double(builder, once, twice, builder.tensor("out", case.m, case.n, FP32), case)
    return schedule


def multiply(builder, schedule, a, w, target, case):
    """Blocks go to the next free worker, and two streams drain each slot of the staging ring."""
    launch = builder.launch("multiply", [builder.chip.cube_kind], groups=2, resident=2)
    loader, to_left, to_right, cube, storer = map(
        launch.cores[0].stream, ("loader", "to_left", "to_right", "cube", "storer")
    )
    staging, left, right = (Tile(use, EDGE, DEPTH, case.a_dtype) for use in ("staging", "left", "right"))
    staged = launch.ring("staged", loader, [to_left, to_right], schedule.stages, [staging, staging])
    operands = launch.ring("operands", [to_left, to_right], cube, slots=2, tiles=[left, right])
    totals = launch.ring("totals", cube, storer, 2, [Tile("accumulator", EDGE, EDGE, FP32)])

    blocks = tile_blocks((case.m, case.n), (EDGE, EDGE), order=schedule.order, band=1)
    for block in launch.blocks(*blocks, dealing="dynamic"):
        with totals.fill() as (total,):
            for offset, size in launch.steps(case.k, DEPTH):
                with staged.fill() as (a_slot, w_slot):
                    a_tile = loader.load(a_slot, a.tile(block.row, offset, block.rows, size))
                    w_tile = loader.load(w_slot, w.tile(block.col, offset, block.cols, size, batch=0))
                with staged.drain(to_left), operands.fill(to_left) as (slot, _):
                    a_tile = to_left.move(slot, a_tile)
                with staged.drain(to_right), operands.fill(to_right) as (_, slot):
                    w_tile = to_right.move(slot, w_tile)
                with operands.drain():
                    cube.multiply(total, a_tile, w_tile)
        with totals.drain():
            storer.store(target.tile(block.row, block.col, block.rows, block.cols), total)


def double(builder, once, twice, out, case):
    """Each core doubles a band of rows and then, after a barrier, copies another core's band out."""
    launch = builder.launch("double", [builder.chip.vector_kind])
    loader, vector, storer = map(launch.cores[0].stream, ("loader", "vector", "storer"))
    tile = Tile("vector", 8, case.n, FP32)
    inputs = launch.ring("inputs", loader, vector, 2, [tile])
    outputs = launch.ring("outputs", vector, storer, 2, [tile])
    copies = launch.ring("copies", loader, storer, 2, [tile])
    stored = launch.ring("stored", storer, loader, 1)
    (kept,) = launch.scratch("kept", launch.cores[0], [tile])

    bands = np.arange(case.m // EDGE)
    fields = {"row": bands * EDGE, "other": bands[::-1] * 2 * EDGE, "turns": np.full_like(bands, EDGE // 8)}
    for block in launch.blocks({}, fields, workers=bands):
        with launch.loop(block.turns) as turn:
            with inputs.fill() as (values,):
                loader.load(values, once.tile(block.row + turn * 8, 0, 8, case.n))
            with inputs.drain():
                vector.vector("copy", kept, [values], ["mul_fp32"])
                vector.vector("add", kept, [values], ["add_fp32"])
            with outputs.fill() as (result,):
                for row in (0, 4):
                    half = kept.part(4, case.n, row=row, col=0)
                    vector.vector("convert", result.part(4, case.n, row), [half], ["mul_fp32"])
            with outputs.drain():
                storer.store(twice.tile(block.row + turn * 8, 0, 8, case.n), result)
        with stored.fill():
            pass
        with stored.drain():
            pass
        if case.barrier:
            loader.barrier()
        with launch.loop(EDGE // 8) as turn:
            rows = (block.other // 2 + (EDGE - 8) - turn * 8, 0, 8, case.n)
            with copies.fill() as (values,):
                loader.load(values, twice.tile(*rows))
            with copies.drain():
                storer.store(out.tile(*rows), values)
