import json

import pytest

from command_line import cubevec
from cubevec.analysis import trust
from cubevec.analysis.likeness import Likeness
from cubevec.api.run import run
from cubevec.api.validate import validate
from cubevec.hardware.chip_file import load_chip
from cubevec.hardware.residuals import MeasuredKind
from cubevec.importers.case_file import load_job
from cubevec.importers.tables.entries import load_entries
from cubevec.studies.measured.estimates import RowEstimate
from cubevec.studies.measured.sampling import is_held_back, split_by_shape, stratified, stratum
from cubevec.studies.measured.scores import errors, ranking, roofline_errors

CHIP = "ascend-910b3"


def entries_of(folder, text):
    (folder / "t.csv").write_text(text)
    return load_entries([folder / "t.csv"], CHIP)


def test_errors():
    found = errors([110, 80, 100, 130], [100] * 4)
    assert (found.rows, found.mean, found.median, found.p90, found.bias) == (4, 0.15, 0.15, 0.27, 0.05)


def test_regret_and_rank_correlation(tmp_path):
    rows = ["1,16,10", "1,32,12", "1,64,20", "2,16,5", "2,32,6", "3,16,1", "3,16,9"]
    entries = entries_of(tmp_path, "\n".join(["m,tile_m,time_us", *rows]))
    predicted = [2, 1, 3, 7, 7, 1, 1]  # the first two swapped; a tie; one schedule twice
    found = ranking(
        [(entry, RowEstimate(time_us=time)) for entry, time in zip(entries, predicted, strict=True)]
    )
    assert (found.shapes, found.mean_regret, found.worst_regret, found.rank_correlation) == (
        2,
        0.15,
        0.2,
        0.25,
    )


def test_the_roofline_fits_times_that_follow_one(tmp_path):
    work = [(cube_us, size) for cube_us in (1, 10, 300) for size in (1e5, 1e7, 1e9)]
    times = [f"1,{4 + max(1.3 * cube_us, size / 2e6)}" for cube_us, size in work]
    entries = entries_of(tmp_path, "\n".join(["m,time_us", *times]))
    estimates = [RowEstimate(useful_cube_us=cube_us, tensor_bytes=size) for cube_us, size in work]
    assert roofline_errors(list(zip(entries, estimates, strict=True))).mean < 0.001


def test_the_command_scores_writes_and_reports_failures(tmp_path):
    first, second = (run(chip=CHIP, m=m, n=64, k=64) for m in (16, 512))
    table = tmp_path / "[b]$x^.csv"
    table.write_text(
        "m,n,k,time_us,hbm_read_bytes\n"
        f"16,64,64,{first.time_us / 1.1},{first.hbm_read_bytes * 2}\n"
        f"512,64,64,{second.time_us * 2},\n"
        "16,64,0,5,\n32,64,64,,\n"
    )
    finished = cubevec("validate", table, "--chip", CHIP, "-j", 1, "-o", tmp_path / "out")
    assert (finished.status, "[b]$x^" in finished.out) == (1, True)
    result = json.loads((tmp_path / "out/validation.json").read_text())
    [scored] = result["tables"]
    assert (scored["time"]["mean"], scored["time"]["bias"], scored["hbm_read_bytes"]["bias"]) == (
        0.3,
        -0.2,
        -0.5,
    )
    assert [(miss["line"], miss["error"]) for miss in scored["worst"]] == [(3, -0.5), (2, 0.1)]
    assert list(result["failures"].values()) == [1]
    assert (tmp_path / "out/validation.png").read_bytes().startswith(b"\x89PNG")
    assert validate(table, chip=CHIP, where={"M": [512]}, workers=1).overall.mean == 0.5


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("m,n,k\n1,2,3", (), "no row has a measured time"),
        ("m,n,k,time_us\n1,2,3,4", ("--where", "m=7"), "no row matches"),
        ("m,n,k,time_us\n1,2,3,4", ("--held-back",), "fewer than two shapes"),
    ],
)
def test_refusals(tmp_path, text, options, message):
    (tmp_path / "t.csv").write_text(text)
    finished = cubevec("validate", tmp_path / "t.csv", "--chip", CHIP, *options)
    assert (finished.status, message in finished.err) == (2, True)


def test_whole_shapes_are_held_back_and_samples_cover_every_stratum():
    entries = load_entries(["pipeline", "library"])
    fitted, held_back = split_by_shape(entries)
    assert not {entry.shape for entry in fitted} & {entry.shape for entry in held_back}
    assert held_back == list(filter(is_held_back, entries))
    assert 0.15 < len(held_back) / len(entries) < 0.35
    strata = set(map(stratum, entries))
    assert set(map(stratum, stratified(entries, len(strata), evenness=1))) == strata
    assert stratified(entries, 20, seed=1) != stratified(entries, 20) == stratified(entries, 20)


def test_the_note_says_what_stands_behind_a_result(monkeypatch):
    def note(chip, **changes):
        job = load_job({"chip": chip, "m": 1, "n": 1, "k": 64}, changes)
        run = Likeness.of(job.case, job.case.schedule.stated(), (), "launch", 5)
        return trust.trust_in(job.chip, run).sentence()

    kind = "bf16/fp16 matmul"
    checked = MeasuredKind(kind=kind, rows=40, mean_error=0.07, times_us=(1, 9), ratios=(0.9, 1.1))
    monkeypatch.setattr(trust, "_measured", lambda asked: {CHIP: [checked]} if asked == kind else {})
    stock = f"Validated: bf16/fp16 matmul on {CHIP} is 7.0% off on average over 40 measured rows."
    assert note(CHIP) == note(load_chip(CHIP), a_dtype="fp16", w_dtype="fp16") == stock
    assert note("ascend-910b4").startswith("Not validated") and f"On {CHIP} it is 7.0%" in note(
        "ascend-910b4"
    )
    for changes in (
        {"chip.clock_mhz": 900},
        {"w_dtype": "int8"},
        {"pipeline": "serial"},
        {"power": "sustained"},
    ):
        assert note(CHIP, **changes).startswith("Not validated")
    assert note({"extends": CHIP, "name": CHIP, "clock_mhz": 900}).startswith("Not validated")
