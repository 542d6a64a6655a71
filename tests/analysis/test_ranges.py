"""Is a range given where measurements are near, refused where they are not, and right nine times in ten?"""

import csv
import json

import numpy as np
import pytest

import cubevec
from command_line import cubevec as command
from cubevec.hardware.chip_file import load_chip

FAST = {"engine": "compiled", "workers": 1}
USUAL = {"m": 4096, "n": 4096, "k": 4096}
TRITON = {"style": "triton", "tile_m": 128, "tile_n": 128, "tile_k": 64}


def run(chip="h100-sxm", **settings):
    return cubevec.run(chip=chip, engine="compiled", **settings)


def width(result):
    return (result.time_range_us[1] - result.time_range_us[0]) / result.time_us


def test_a_case_like_the_measured_ones_has_a_narrow_range_around_its_time():
    result = run(**USUAL)
    assert result.time_range_us[0] < result.time_us < result.time_range_us[1]
    assert width(result) < 0.3
    assert result.trust.unlike is None and "Nine times in ten" in str(result)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (USUAL | {"k": 8}, "k is 8"),
        (USUAL | {"w_dtype": "int4_g128"}, "no measurement times fused bf16/fp16 x int4_g128"),
        (USUAL | {"chip.hbm.bandwidth_gb_s": 6000}, "changed or custom chip"),
        (USUAL | TRITON | {"chip": "b200"}, "no measurement times"),
        ({"m": 32768, "n": 32768, "k": 65536}, "far above"),
    ],
)
def test_a_case_unlike_anything_measured_has_none_and_says_why(settings, named):
    result = run(**settings)
    assert json.loads(json.dumps(result.to_dict()))["time_range_us"] is None
    assert result.validation.startswith("Not validated") and named in result.validation


def test_unaligned_rows_are_judged_by_unaligned_measurements():
    odd = run(m=4096, n=50257, k=768)
    assert "unaligned rows" in odd.trust.kind
    assert width(odd) > 1.5 * width(run(m=4096, n=50304, k=768))


def test_a_chip_with_the_same_cores_borrows_a_wider_range():
    own, borrowed = run(**USUAL), run("h200-sxm", **USUAL)
    assert (borrowed.trust.level, borrowed.trust.measured_on) == ("not validated", "h100-sxm")
    assert width(own) < width(borrowed) < 0.35


def test_a_model_has_a_range():
    result = cubevec.model("Llama-3.1-8B", chip="h100-sxm", batch=16, kv_len=2048, **FAST)
    assert result.time_range_us[0] < result.time_us < result.time_range_us[1]


def test_compare_says_which_differences_are_too_small_to_trust():
    runs = [run(**USUAL | TRITON | {"k": k}, name=str(k)) for k in (4096, 4224, 8192)]
    slight, large = cubevec.compare(*runs).differences
    assert slight.too_small_to_trust and "too small to trust" in slight.reasons[0]
    assert large.too_small_to_trust is False and "too small" not in " ".join(large.reasons)


def test_tune_says_when_its_gain_is_too_small_to_trust():
    result = cubevec.tune(chip="h100-sxm", m=16, n=4096, k=4096, workers=1, store=False)
    assert 1 < result.best.speedup < result.least_sure_speedup < 1.3
    assert "too small to trust" in str(result)


def noisy_table(path, chip, seed):
    """The chip's own times, scattered by 8%."""
    generator, lines = np.random.default_rng(seed), ["op,m,n,time_us"]
    for m in generator.integers(64, 2048, 100):
        time_us = run(chip, op="cast", m=int(m), n=2048).time_us * generator.lognormal(0, 0.08)
        lines.append(f"cast,{m},2048,{time_us}")
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("text", ["extends: ascend-910b3\nclock_mhz: 1500\n", "{extends: ascend-910b3}"])
def test_calibrate_gives_a_users_chip_ranges_that_hold_on_new_rows(tmp_path, text):
    chip, case = tmp_path / "mine.yaml", {"op": "cast", "m": 512, "n": 2048}
    chip.write_text(text)
    old, new = (noisy_table(tmp_path / f"{seed}.csv", chip, seed) for seed in (1, 2))
    assert run(chip, **case).time_range_us is None
    for _ in range(2):  # the second replaces what the first wrote
        cubevec.calibrate(old, chip=chip, only="hbm.efficiency", rounds=1, in_place=True, **FAST)
    assert chip.read_text().count("residuals") == 1

    coverage = cubevec.validate(new, chip=chip, **FAST).coverage
    assert coverage.with_range == 1 and 0.82 <= coverage.inside <= 0.98
    assert coverage.median_width == pytest.approx(2 * 1.645 * 0.08, rel=0.3)
    result = run(chip, **case)
    assert result.trust.level == "validated"
    assert result.time_us == run(load_chip(chip).model_copy(update={"residuals": None}), **case).time_us
    assert run(chip, **case, **{"chip.clock_mhz": 1000}).time_range_us is None


def test_a_new_file_from_calibrate_has_ranges_and_predict_writes_them(tmp_path):
    table, chip, out = noisy_table(tmp_path / "t.csv", "b200", 1), tmp_path / "new.yaml", tmp_path / "out.csv"
    cubevec.calibrate(table, chip="b200", only="hbm.latency_ns", rounds=1, out=chip, **FAST)
    command("predict", table, "--chip", chip, "-o", out)
    rows = list(csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines()))
    assert len(rows) == 100
    assert all(
        float(row["predicted_low_us"]) < float(row["predicted_us"]) < float(row["predicted_high_us"])
        for row in rows
    )
