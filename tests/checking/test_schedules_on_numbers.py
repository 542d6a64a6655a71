"""Every pipeline computes its op, and `check` notices when one does not."""

from dataclasses import replace

import pytest

from cubevec.api.check import check
from cubevec.checking.check import check_program
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower
from cubevec.program.operands import Region
from low_precision_cases import random_product
from random_cases import random_job

SHAPE = {"m": 40, "n": 300, "k": 700}
TILES = {"tile_m": 32, "tile_n": 128, "tile_k": 128}
RELU = {"epilogue": ["relu"], "tile_m": 16}
OVERLAPPED = {"w_dtype": "fp8_block", "pipeline": "overlapped", "panel_k": 128}


def lowered(**settings):
    job = load_job({"chip": "ascend-950pr", **SHAPE, **settings})
    return job.case, lower(job.case, job.chip).program


def with_launch(program, launch, **changes):
    changed = [replace(each, **changes) if each is launch else each for each in program.launches]
    return replace(program, launches=tuple(changed))


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("make", [random_job, random_product])
def test_random_schedules_pass(make, seed):
    job, program, _ = make(seed)
    findings = check_program(job.case, program, seed)
    assert findings.outputs and findings.passed, (job.settings, findings)


@pytest.mark.parametrize(
    "op", [SHAPE, {"op": "grouped_matmul", "group_counts": [33, 0, 7], "n": 300, "k": 700}]
)
@pytest.mark.parametrize(
    ("chip", "pipeline"),
    [
        *(("ascend-950pr", pipeline) for pipeline in ("native", "serial", "overlapped", "fused")),
        *(("b200", pipeline) for pipeline in ("native", "serial", "fused")),
    ],
)
def test_every_pipeline_gives_the_same_numbers(chip, pipeline, op):
    result = check(chip=chip, pipeline=pipeline, a_dtype="mxfp8", w_dtype="mxfp8", out_dtype="fp32", **op)
    assert result.passed
    assert result.relative_error < 1e-6  # MXFP8 is exact in BF16
    assert 0.03 < result.quantization_error < 0.05  # two operands of 30.6 dB each


@pytest.mark.parametrize("chip", ["atlas-300i-a2", "h100-sxm"])
@pytest.mark.parametrize(
    "settings",
    [
        {"op": "dequant", "n": 130, "k": 300, "w_dtype": "int4_g128", "w_layout": "kn"},
        {"op": "dequant", "n": 130, "k": 300, "w_dtype": "fp8_block", "dequant_rows": 24, "dequant_cols": 96},
        {
            "op": "dequant",
            "n": 70,
            "k": 300,
            "w_dtype": "nvfp4",
            "dequant_cols": 256,
            "dequant_transfer_cols": 40,
        },
        {"op": "cast", "m": 33, "n": 1001, "a_dtype": "fp32"},
        {"m": 3, "n": 16, "k": 70000, "a_dtype": "int8", "w_dtype": "int8_channel", "quantize_a": True},
        {**SHAPE, "a_dtype": "int8", "w_dtype": "int8_channel", "w_sparsity": "2:4"},
    ],
)
def test_vector_stages_and_sparse_weights_pass(chip, settings):
    result = check(chip=chip, **settings)
    assert result.passed and result.relative_error < 2**-8


def test_sparse_block_scaled_weights_pass():
    result = check(chip="b200", a_dtype="nvfp4", w_dtype="nvfp4", w_sparsity="2:4", **SHAPE)
    assert result.passed and result.quantization_error > 0.3  # pruning counts as quantisation


def test_whole_numbers_are_exact():
    assert (
        check(chip="ascend-910b1", a_dtype="int8", w_dtype="int4", out_dtype="int32", **SHAPE).relative_error
        == 0
    )


def test_a_sum_that_cancels_by_chance_is_no_fault():
    case, program = lowered(m=1, n=1, k=256, w_dtype="int4_g128")
    findings = [check_program(case, program, seed) for seed in range(40)]
    assert max(each.relative_error for each in findings) > 4 * 2**-8
    assert all(each.passed for each in findings)


def test_saturation_does_not_widen_the_tolerance():
    (output,) = check(chip="h100-sxm", m=16, n=64, k=16384, out_dtype="int8").outputs  # a third saturates
    assert output.passed and output.tolerance < 0.03


def test_a_dropped_block_is_missing():
    case, program = lowered(**TILES)
    (launch,) = program.launches
    fewer = {name: getattr(launch, name)[:-1] for name in ("block_bodies", "block_fields", "block_workers")}
    findings = check_program(case, with_launch(program, launch, **fewer))
    last = launch.body_extents[launch.block_bodies[-1]]
    assert not findings.passed and findings.outputs[0].missing_values == last["rows"] * last["cols"]


def test_a_dropped_tail_of_k_shows():
    case, program = lowered(k=641, **TILES)
    (launch,) = program.launches
    meanings = {
        at: m for at, m in launch.meanings.items() if m.operation != "multiply" or m.inputs[0].cols > 1
    }
    findings = check_program(case, with_launch(program, launch, meanings=meanings))
    assert not findings.passed and findings.relative_error == pytest.approx(641**-0.5, rel=0.3)


@pytest.mark.parametrize(
    ("tensor", "settings"),
    [
        ("w_scales", {"w_dtype": "fp8_block", "pipeline": "overlapped"}),
        ("w_scales", {"w_dtype": "mxfp4", "a_dtype": "mxfp4"}),
        ("w_scales", {"w_dtype": "int8_channel", "a_dtype": "int8"}),
        ("w_metadata", {"chip": "h100-sxm", "w_sparsity": "2:4"}),
    ],
)
def test_a_wrong_scale_index_shows(tensor, settings):
    case, program = lowered(**TILES, **settings)
    launch = program.launches[-1]

    def from_first_row(meaning):
        source = meaning.inputs[0] if meaning.inputs else None
        if isinstance(source, Region) and source.tensor.name == tensor:
            return replace(meaning, inputs=(source.tensor.tile(0, source.col, source.rows, source.cols),))
        return meaning

    meanings = {at: from_first_row(meaning) for at, meaning in launch.meanings.items()}
    findings = check_program(case, with_launch(program, launch, meanings=meanings))
    assert not findings.passed and not findings.races


def races_without(wait, **settings):
    """The races once the waits on one semaphore no longer hold anything back."""
    case, program = lowered(**{**TILES, "m": 70, "n": 128, "k": 640, "cores": 1, "stages": 2, **settings})
    (launch,) = program.launches
    semaphores = launch.semaphores.copy()
    semaphores["credits"][[name.startswith(wait) for name in launch.semaphore_names].index(True)] = 10**4
    return check_program(case, with_launch(program, launch, semaphores=semaphores)).races


@pytest.mark.parametrize(
    ("wait", "place", "settings"),
    [
        ("a full slot of 'a'", "ring 'a' in L1", {}),
        ("a free slot of 'w'", "ring 'w' in L1", {}),
        ("a full slot of 'result'", "ring 'result' in L0C", {}),
        ("a full slot of 'workspace'", "tensor 'workspace'", OVERLAPPED),
        ("a free slot of 'workspace'", "tensor 'workspace'", OVERLAPPED),
        ("a full slot of 'w convert input'", "ring 'w convert input' in UB", OVERLAPPED),
        ("a free slot of 'handoff'", "ring 'handoff' in UB", RELU),
        ("a free slot of 'handoff'", "tensor 'handoff'", RELU | {"chip": "ascend-910b1"}),
        ("a free slot of 'a and w'", "ring 'a and w' in SMEM", {"chip": "h100-sxm"}),
    ],
)
def test_a_missing_wait_is_a_race(wait, place, settings):
    assert place in [race.place for race in races_without(wait, **settings)]


def test_a_wait_that_another_implies_is_not_missed():
    assert not races_without("a free slot of 'a'")  # the loader has just waited for W's slot of that step


@pytest.mark.parametrize("chip", ["atlas-300i-a2", "h100-sxm"])
def test_stream_k_splits_tiles_of_different_heights(chip):
    tiles = {"tile_m": 128, "tile_n": 64, "order": "column", "cores": 3, "stream_k": True}
    assert check({"chip": chip, "m": 155, "n": 392, "k": 922}, **tiles).passed


def test_a_tile_within_one_block_of_rows_takes_its_one_scale():
    by_48_rows = {"element": "int8", "scale": "fp16", "block_rows": 48}
    assert check(
        {"chip": "ascend-910b1", "m": 20, "n": 38, "k": 64, "a_dtype": "int8"}, w_dtype=by_48_rows
    ).passed


def test_the_data_depends_on_the_seed_and_not_on_the_schedule():
    case = {"chip": "ascend-910b1", "w_dtype": "mxfp4", **SHAPE}
    errors = [check(case, **more).quantization_error for more in ({}, {"pipeline": "serial"})]
    assert errors[0] == errors[1] == pytest.approx(10 ** (-18.8 / 20), rel=0.05)
    assert check(case).outputs != check(case, data_seed=1).outputs
