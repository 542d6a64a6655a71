"""Fused attention: closed forms, invariants, and the kernels executed on real numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubevec.checking.check import check_program
from cubevec.errors import InputError
from cubevec.importers.case_file import load_job
from cubevec.ops.attention.masks import StepRuns
from cubevec.ops.attention.schedule import choose_split
from cubevec.ops.catalog import lower
from cubevec.reading.bundled import CONFIGS_DIR, files_in
from cubevec.runner.simulate import simulate

# One core with both units; cores that exchange through memory; cores with direct paths.
BUILDS = ["h100-sxm", "ascend-910b2", "ascend-950pr"]
GQA = {"op": "attention", "heads": 32, "kv_heads": 8, "head_dim": 128}
SMALL = {"op": "attention", "heads": 4, "kv_heads": 2, "head_dim": 32}
BACKWARD = {"op": "attention_backward"}


def job(chip, case):
    return load_job(None, case | {"chip": chip})


def run(chip, case, engine="compiled"):
    return simulate(job(chip, case), engine).result


def hand_written(chip, case):
    """Without the fixed costs that CANN adds to each block."""
    return run(chip, case | ({"style": "catlass"} if chip.startswith("ascend") else {}))


def program(chip, case):
    loaded = job(chip, case)
    return lower(loaded.case, loaded.chip).program


def flops(chip, case):
    return sum(launch.flops for launch in program(chip, case).launches)


def checked(chip, case):
    return check_program(job(chip, case).case, program(chip, case))


def pairs_seen(q_len, kv_len, window):
    behind = np.arange(kv_len - q_len, kv_len)[:, None] - np.arange(kv_len)
    return int(((behind >= 0) & (behind < window)).sum())


@pytest.mark.parametrize("chip", BUILDS)
@pytest.mark.parametrize(
    ("keys", "pairs"),
    [
        ({"q_len": 300, "kv_len": 500}, 300 * 500),
        ({"q_len": 1000, "causal": True}, 1000 * 1001 // 2),
        ({"q_len": 100, "kv_len": 900, "causal": True, "split_k": 3}, pairs_seen(100, 900, 900)),
        ({"q_len": 700, "kv_len": 750, "window": 130}, pairs_seen(700, 750, 130)),
    ],
)
def test_useful_flops_are_those_of_the_visible_pairs(chip, keys, pairs):
    case = GQA | keys | {"batch": 2, "head_dim": 192, "v_head_dim": 128}
    assert flops(chip, case) == pytest.approx(2 * 2 * 32 * pairs * (192 + 128), rel=1e-5)
    backward = flops(chip, case | BACKWARD | {"split_k": None})
    assert backward == pytest.approx(2 * 2 * 32 * pairs * (3 * 192 + 2 * 128), rel=1e-5)


@pytest.mark.parametrize("chip", BUILDS)
@pytest.mark.parametrize(("kv_dtype", "row_bytes"), [("bf16", 256), ("int8", 128), ("fp8_block", 132)])
def test_decode_reads_its_cache_once(chip, kv_dtype, row_bytes):
    result = run(chip, GQA | {"batch": 4, "q_len": 1, "kv_len": 4096, "kv_dtype": kv_dtype})
    cache_bytes, query_bytes = 2 * 4 * 8 * 4096 * row_bytes, 4 * 32 * 256
    assert result.hbm_read_bytes == pytest.approx(cache_bytes + query_bytes, rel=0.005)


@pytest.mark.parametrize("chip", BUILDS)
def test_mla_reads_one_latent_for_all_heads_and_only_the_chosen_tokens(chip):
    case = {"op": "mla_decode", "batch": 8, "heads": 128, "kv_len": 8192}
    for top_k, tokens in ((None, 8192), (1024, 1024)):
        result = run(chip, case | {"top_k": top_k})
        assert result.hbm_read_bytes == pytest.approx(8 * (tokens + 128) * 576 * 2, rel=0.02)
        assert flops(chip, case | {"top_k": top_k}) == 2 * 8 * 128 * tokens * (576 + 512)


@pytest.mark.parametrize("chip", BUILDS)
def test_a_causal_mask_about_halves_the_time_and_a_window_cuts_it_further(chip):
    full, causal, window = (
        hand_written(chip, GQA | {"q_len": 4096} | mask).time_us
        for mask in ({}, {"causal": True}, {"window": 256})
    )
    assert 0.5 < causal / full < 0.6
    assert window < 0.4 * causal


@pytest.mark.parametrize("chip", ["h100-sxm", "ascend-950pr"])
def test_softmax_overlaps_the_cube_as_the_buffers_allow(chip):
    case = GQA | {"q_len": 1024, "tile_m": 128, "tile_n": 128}
    in_turns, overlapped = (run(chip, case | {"accumulators": slots}) for slots in (1, 2))
    assert overlapped.time_us < 0.95 * in_turns.time_us


@pytest.mark.parametrize("chip", BUILDS)
def test_a_lone_long_sequence_is_split_over_the_cores(chip):
    case = GQA | {"kv_heads": 2, "q_len": 1, "kv_len": 32768}
    chosen, whole = hand_written(chip, case), hand_written(chip, case | {"split_k": 1})
    assert [stage.name for stage in chosen.stages] == ["attention", "merge"]
    assert chosen.time_us < whole.time_us / 3


def test_scores_pass_through_memory_only_where_no_path_joins_the_cores():
    case = GQA | {"q_len": 512}
    through_memory = {chip: "scores_workspace" in run(chip, case).tensor_bytes for chip in BUILDS}
    assert through_memory == {"h100-sxm": False, "ascend-910b2": True, "ascend-950pr": False}


@pytest.mark.parametrize("chip", files_in(CONFIGS_DIR))
@pytest.mark.parametrize(
    "case",
    [
        GQA | {"q_len": 333, "head_dim": 256, "causal": True},
        GQA | {"batch": 3, "q_len": 1, "kv_len": 1000, "kv_dtype": "fp8_e4m3"},
        GQA | BACKWARD | {"q_len": 200},
        {"op": "mla_decode", "heads": 128, "kv_len": 1000, "kv_dtype": "fp8_block"},
        {"op": "sparse_index", "q_len": 3, "kv_len": 5000},
    ],
    ids=lambda case: case["op"],
)
def test_every_chip_runs_below_its_roofline_and_its_schedule_repeats(chip, case):
    result, spec = run(chip, case), job(chip, case).chip
    peak_tflops = 2 * spec.cube_core.count * spec.cube_unit.macs_per_cycle["bf16"] * spec.clock_mhz / 1e6
    assert 0 < result.tflops < peak_tflops
    assert result.time_us > result.hbm_read_bytes / spec.hbm.bandwidth_gb_s / 1e3
    assert run(chip, case | result.schedule).time_us == result.time_us


@pytest.mark.parametrize("chip", BUILDS)
@pytest.mark.parametrize(
    "case",
    [
        SMALL | {"q_len": 150, "kv_len": 400, "window": 200, "split_k": 2, "kv_dtype": "int8_channel"},
        SMALL | BACKWARD | {"q_len": 200, "causal": True},
    ],
    ids=lambda case: case["op"],
)
def test_both_engines_agree(chip, case):
    assert run(chip, case, "simpy") == run(chip, case, "compiled")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    chip=st.sampled_from(BUILDS),
    op=st.sampled_from(["attention", "attention_backward"]),
    group=st.integers(1, 3),
    q_len=st.integers(1, 90),
    earlier=st.integers(0, 90),
    mask=st.one_of(
        st.just({}), st.just({"causal": True}), st.fixed_dictionaries({"window": st.integers(1, 99)})
    ),
    tiles=st.tuples(st.sampled_from([None, 32, 80]), st.sampled_from([None, 32, 48])),
    split_k=st.integers(1, 4),
)
def test_any_shape_and_schedule_computes_attention(chip, op, group, q_len, earlier, mask, tiles, split_k):
    case = SMALL | mask | {"op": op, "heads": 2 * group, "q_len": q_len, "kv_len": q_len + earlier}
    case |= {"v_head_dim": 48, "tile_m": tiles[0], "tile_n": tiles[1], "cores": 2}
    findings = checked(chip, case | {"split_k": split_k if op == "attention" else None})
    assert findings.passed, findings
    assert findings.relative_error < 0.01


@pytest.mark.parametrize("chip", BUILDS)
@pytest.mark.parametrize("kv_dtype", ["bf16", "fp8_block"])
def test_mla_decode_computes_attention_over_the_latent(chip, kv_dtype):
    findings = checked(
        chip, {"op": "mla_decode", "heads": 16, "q_len": 2, "kv_len": 300, "kv_dtype": kv_dtype}
    )
    assert findings.passed
    assert findings.relative_error < 0.01


def test_a_step_wrongly_taken_as_clear_of_the_mask_fails_the_check(monkeypatch):
    right = StepRuns.of

    def unmasked(top, bottom, step):
        first, entering, clear, leaving = right(top, bottom, step)
        return StepRuns(first, entering, clear + leaving, 0 * leaving)

    monkeypatch.setattr(StepRuns, "of", unmasked)
    assert not checked("h100-sxm", SMALL | {"q_len": 128, "causal": True}).passed


@pytest.mark.parametrize("chip", BUILDS)
@pytest.mark.parametrize(
    "case",
    [
        {"op": "mla_decode", "heads": 16, "q_len": 3, "kv_len": 700, "top_k": 256},
        {"op": "sparse_index", "q_len": 5, "kv_len": 700, "top_k": 100},
    ],
    ids=lambda case: case["op"],
)
def test_sparse_kernels_have_no_races_and_say_that_numbers_are_not_compared(chip, case):
    findings = checked(chip, case)
    assert not findings.races
    assert findings.not_compared


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kv_heads": 5}, "multiple of kv_heads"),
        ({"kv_len": 10, "causal": True}, "at least q_len"),
        ({"a_dtype": "fp8_block"}, "a quantised cache is kv_dtype"),
        ({"a_dtype": "fp8"}, "the cube of ascend-910b2 takes"),
        ({"tile_n": 4096}, "this fits: tile_n="),
        ({"q_len": 2**26, "batch": 2**20}, "above the limit"),
        ({"kv_len": 2e9}, "kv_len: must be at most"),
        (BACKWARD | {"kv_dtype": "int8"}, "kv_dtype: the backward pass"),
        ({"op": "mla_decode", "kv_len": 99, "v_head_dim": 512}, "at most head_dim"),
    ],
)
def test_bad_cases_are_refused_with_the_fix(changes, message):
    with pytest.raises(InputError, match=message):
        run("ascend-910b2", GQA | {"q_len": 64} | changes)


def test_the_indexer_chooses_many_tokens_from_a_row_longer_than_the_buffer():
    result = run("ascend-910b2", {"op": "sparse_index", "kv_len": 2**17, "top_k": 8192})
    assert result.tensor_bytes["out"] == 8192 * 4


def test_more_resident_blocks_than_a_core_holds_are_refused():
    with pytest.raises(InputError, match="holds at most 32"):
        run("h100-sxm", GQA | {"q_len": 64, "blocks_per_core": 33})


@pytest.mark.parametrize(
    ("batch", "heads", "kv_len", "tile_m", "parts"),
    [
        (1, 16, 512, 16, 2),  # no part is shorter than 256 keys
        (8, 16, 32768, 16, 18),  # one wave on 148 SMs
        (128, 32, 512, 16, 1),
        (8, 128, 2048, 16, 2),  # many heads take the short tile up to 1,024 keys a block
        (8, 128, 8192, 64, 9),
        (32, 128, 512, 64, 2),
    ],
)
def test_blackwells_mla_follows_its_librarys_rule(batch, heads, kv_len, tile_m, parts):
    case = {"op": "mla_decode", "batch": batch, "heads": heads, "q_len": 1, "kv_len": kv_len}
    result = run("b200", case)
    assert (result.schedule["tile_m"], result.schedule["split_k"]) == (tile_m, parts)
    assert run("b200", case | result.schedule).time_us == result.time_us


@pytest.mark.parametrize("keys", [{"heads": 128}, {"heads": 6, "q_len": 3}, {"heads": 48, "top_k": 300}])
def test_blackwells_mla_computes_attention_on_its_short_tile(keys):
    assert checked("b200", {"op": "mla_decode", "kv_len": 600} | keys).passed


def test_a_librarys_merge_walks_through_its_parts():
    case = {"op": "mla_decode", "heads": 16, "q_len": 1, "kv_len": 8192, "split_k": 32}
    slow_us, fast_us = (run("b200", case | {"chip.library.mla.part_cycles": n}).time_us for n in (1856, 0))
    assert slow_us - fast_us == pytest.approx(32, rel=0.01)


def test_keys_are_not_split_into_many_more_parts_for_a_small_gain():
    assert choose_split(np.full(32, 512), 148) == 4  # nine would fill two waves, and gain a tenth
