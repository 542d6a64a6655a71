import csv
from functools import partial
from unittest import mock

import pytest

from command_line import cubevec
from cubevec.api.calibrate import calibrate
from cubevec.api.predict import predict
from cubevec.api.run import run
from cubevec.api.validate import validate
from cubevec.report.json_text import json_text
from cubevec.runner.simulate import outcome_of

CHIP = "ascend-910b3"
PROFILE = '''Op Name,OP Type,Task Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,aic_mac_ratio
once,MatMulV2,90,"""64,256;512,256""",DT_BF16;DT_BF16,ND;ND,"""64,512""",DT_BF16,0.1
often,MatMulV2,50,"""32,256;128,256""",DT_BF16;DT_BF16,ND;ND,"""32,128""",DT_BF16,0.2
norm,RmsNorm,3,,,,,,
often,MatMulV2,50,"""32,256;128,256""",DT_BF16;DT_BF16,ND;ND,"""32,128""",DT_BF16,0.4
often,MatMulV2,50,"""32,256;128,256""",DT_BF16;DT_BF16,ND;ND,"""32,128""",DT_BF16,0.3
fast,Cast,0.01,"""2,3,64""",FLOAT,ND,"""2,3,64""",DT_BF16,
index,Cast,2,"""1,14""",INT64,ND,"""1,14""",INT32,
'''  # noqa: E501


@pytest.fixture
def predicted(tmp_path):
    def predict_text(text, *options, **settings):
        table, out = tmp_path / "in.csv", tmp_path / "out.csv"
        table.write_text(text, encoding="utf-8")
        finished = cubevec("predict", table, "-o", out, "-j", 1, *options, **settings)
        lines = out.read_text(encoding="utf-8").splitlines() if out.exists() else []
        return finished, list(csv.DictReader(lines))

    return predict_text


def time_us(chip=CHIP, **settings):
    return run(chip=chip, **settings).time_us


def test_rows_keep_their_order_and_columns_and_a_bad_one_stops_no_other(predicted):
    finished, rows = predicted(
        "chip,op,m,n,k,tile_m,who,spread\n"
        f"{CHIP},matmul,64,256,512,32,=me,0.1\n"
        f"{CHIP},matmul,0,256,512,,[red]x,\n"
        "no-such-chip,matmul,64,256,512,,,\n"
        f"{CHIP},cast,64,256,9,,,\n"
    )
    assert finished.status == 1
    assert [row["who"] for row in rows] == ["'=me", "[red]x", "", ""]
    alone = run(chip=CHIP, m=64, n=256, k=512, tile_m=32)
    assert float(rows[0]["predicted_us"]) == alone.time_us
    assert int(rows[0]["predicted_hbm_read_bytes"]) == alone.hbm_read_bytes
    assert float(rows[3]["predicted_us"]) == time_us(op="cast", m=64, n=256)
    assert [row["failure"][:15] for row in rows] == ["", "m: must be grea", "'no-such-chip' ", ""]
    assert rows[1]["predicted_us"] == ""
    assert "not settings here: who" in finished.out


def test_an_output_can_be_predicted_again(predicted, tmp_path):
    _, first = predicted("M;N;K\n64;4 096;1e2\n", "--chip", CHIP)
    _, second = predicted((tmp_path / "out.csv").read_text(), "--chip", "ascend-910b4")
    assert [first[0][key] for key in "mnk"] == ["64", "4096", "100"]
    assert list(second[0]) == list(first[0])
    assert float(second[0]["predicted_us"]) == time_us("ascend-910b4", m=64, n=4096, k=100)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(("", "Ascend910B1"), [CHIP, "ascend-910b1"]), (("ascend-910b1", "ascend-910b2"), [CHIP, CHIP])],
)
def test_the_chip_option_fills_gaps_or_else_replaces(tmp_path, cells, expected):
    table = tmp_path / "t.csv"
    table.write_text("chip,m,n,k\n" + "".join(f"{cell},16,64,64\n" for cell in cells))
    assert [row.chip for row in predict(table, chip=CHIP, workers=1).rows] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "pass --chip"),
        (("--chip", "ascend-910b9"), "neither a file nor a bundled chip"),
        (("--chip", CHIP, "--set", "tile_mm=4"), "did you mean 'tile_m'"),
        (("--chip", CHIP, "--set", "chip.hbm.latency=4"), "latency_ns"),
        (("--chip", CHIP, "--set", "out=4"), "unknown key 'out'"),
        (("--chip", CHIP, "-o", "."), "is a folder"),
        (("--chip", CHIP, "-o", f"{__file__}/x.csv"), "not a folder"),
        (("--chip", CHIP, "--engine", "fast"), "engine"),
    ],
)
def test_a_fault_of_the_whole_command_is_refused(predicted, options, message):
    finished, rows = predicted("16x64x64\n", *options)
    assert (finished.status, rows) == (2, [])
    assert message in finished.err


def test_overrides_reach_every_row_and_shapes_carry_their_sizes(predicted):
    finished, rows = predicted("16x64x128\n", "--chip", CHIP, "--json", **{"chip.sync.launch_ns": 9000})
    assert [rows[0][key] for key in "mnk"] == ["16", "64", "128"]
    assert finished.json()["rows"][0]["predicted_us"] == time_us(
        m=16, n=64, k=128, **{"chip.sync.launch_ns": 9000}
    )


def test_workers_give_the_same_rows(tmp_path):
    table = tmp_path / "t.txt"
    table.write_text("16x64x64\n32x64x64\n16x64x64\n")
    assert predict(table, chip=CHIP, workers=2) == predict(table, chip=CHIP, workers=1)


def test_only_tuned_kernels_are_said_to_save(predicted):
    report = predicted(PROFILE, "--chip", CHIP, "--tune", 1)[0].out
    tuned, others = report.split("Kernels that were not tuned")
    assert ("m=32 n=128" in tuned, "m=64 n=512" in tuned, "m=64 n=512" in others) == (True, False, True)


def test_json_printed_row_by_row_is_the_result(predicted, tmp_path):
    printed = predicted("m,n,k,who\n16,64,64,é\n", "--chip", CHIP, "--json")[0].out
    assert printed == json_text(predict(tmp_path / "in.csv", chip=CHIP))


@pytest.mark.parametrize(
    ("function", "options"),
    [(predict, {}), (validate, {}), (calibrate, {"only": "cores.cube.start_ns", "rounds": 1})],
)
def test_interrupted_work_is_not_done_again(tmp_path, function, options):
    table = tmp_path / "t.csv"
    table.write_text("m,n,k,time_us\n" + "".join(f"{m},64,64,9\n" for m in range(1, 9)))
    call = partial(function, table, chip=CHIP, workers=1, **options)

    def interrupt(done, _):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(progress=interrupt)
    with mock.patch("cubevec.runner.runner.outcome_of", wraps=outcome_of) as simulated:
        afresh = call(store=False)
        every_job = simulated.call_count
        assert call() == afresh
    assert simulated.call_count == 2 * every_job - 3


def test_a_profile_is_ranked_by_the_time_to_save(predicted):
    finished, rows = predicted(PROFILE, "--chip", CHIP, "--tune", 1, "--json")
    result = finished.json()
    often, once, fast = result["savings"]
    assert [(one["name"], one["calls"], one["tuned"]) for one in (often, once)] == [
        ("often", 3, True),
        ("once", 1, False),
    ]
    assert often["best_us"] == time_us(m=32, n=128, k=256, **often["best_schedule"]) <= often["predicted_us"]
    assert often["saving_us"] == pytest.approx(3 * (50 - often["best_us"]))
    assert (fast["saving_us"], often["pipe_ratios"]) == (0, {"mac": 0.3})
    assert 0 < often["predicted_pipe_ratios"]["mac"] < 1
    assert set(fast["predicted_pipe_ratios"]) == {"scalar", "mte2", "vec", "mte3"}
    assert result["other_ops"] == {"RmsNorm": 1, "Cast from int64 to int32": 1}
    assert (once["saving_us"], rows[0]["saving_us"], rows[0]["best_us"]) == (0, "", "")
    assert [row["saving_rank"] for row in rows] == ["2", "1", "", "1", "1", "3", ""]
    assert [(row["m"], row["n"], row["k"]) for row in rows[::5]] == [("64", "512", "256"), ("6", "64", "")]
