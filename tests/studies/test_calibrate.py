import numpy as np
import pytest
import yaml

from command_line import cubevec
from cubevec.api.calibrate import calibrate
from cubevec.api.run import run
from cubevec.errors import InputError
from cubevec.hardware.chip_file import load_chip
from cubevec.hardware.chip_text import ChipText
from cubevec.importers.tables.entries import load_entries
from cubevec.studies.measured.constants import Constant
from cubevec.studies.measured.fitting import Fit
from cubevec.studies.measured.sampling import split_by_shape

PARENT = """# my chip
extends: ascend-910b3
hbm:
  efficiency: {value: 0.9, origin: inferred, source: a guess, fit: [0.3, 1]}  # kept
sync.launch_ns: {value: 1000, fit: [0, 20000]}
sync.barrier_ns: {value: 600, fit: [100, 2000]}
"""
TRUTH = {"chip.hbm.efficiency": 0.55, "chip.sync.launch_ns": 5000}
OURS = ["hbm.efficiency", "launch_ns", "barrier_ns"]
FAST = {"engine": "compiled", "workers": 1}


@pytest.fixture
def table(tmp_path):
    """Times from two chips that share the parent's constants, whose true values are not the file's."""
    (tmp_path / "parent.yaml").write_text(PARENT)
    (tmp_path / "child.yaml").write_text("extends: parent.yaml\nhbm.bandwidth_gb_s: 900\n")
    lines = ["chip,op,m,n,time_us"]
    for chip in ("parent.yaml", "child.yaml"):
        for m in (4, 16, 64, 256, 512, 1024, 2048, 4096):
            time_us = run(chip=tmp_path / chip, op="cast", m=m, n=4096, engine="compiled", **TRUTH).time_us
            lines.append(f"{chip},cast,{m},4096,{time_us}")
    (tmp_path / "times.csv").write_text("\n".join(lines))
    return tmp_path / "times.csv"


def test_true_constants_are_recovered_where_they_are_stated(table):
    result = calibrate(table, in_place=True, only=OURS, rounds=3, **FAST)
    child = load_chip(table.with_name("child.yaml"))
    assert (child.hbm.efficiency, child.sync.launch_ns) == pytest.approx((0.55, 5000), rel=0.05)
    assert result.overall.held_back.mean < 0.02 < 0.2 < result.overall.held_back_before.mean
    assert result.unchanged == ("sync.barrier_ns",)
    assert result.files == tuple(str(table.with_name(name)) for name in ("child.yaml", "parent.yaml"))
    constants, _, residuals = table.with_name("parent.yaml").read_text().partition("residuals:")
    assert "cast" in residuals and "efficiency" not in table.with_name("child.yaml").read_text()
    assert constants.rstrip() + "\n" == PARENT.replace(
        "0.9, origin: inferred, source: a guess",
        f"{child.hbm.efficiency}, origin: fitted, source: cubevec calibrate",
    ).replace("{value: 1000", f"{{origin: fitted, value: {child.sync.launch_ns:g}")


def test_held_back_rows_do_not_move_the_fit(table):
    first = calibrate(table, only="launch_ns", rounds=1, **FAST)
    lines = table.read_text().splitlines()
    for entry in split_by_shape(load_entries([table]))[1]:
        lines[entry.row.line - 1] = lines[entry.row.line - 1].rpartition(",")[0] + ",1000"
    table.write_text("\n".join(lines))
    second = calibrate(table, only="launch_ns", rounds=1, **FAST)
    assert (second.constants, second.files) == (first.constants, ())
    assert second.overall.held_back.mean > 0.9


def test_a_new_file_extends_the_chip_and_gives_the_reported_error(table):
    out = table.parent / "elsewhere/mine.yaml"
    options = ("--where", "chip=child.yaml", "-j", 1, "--json")
    fit = cubevec("calibrate", table, "-o", out, "--only", "launch_*", "--rounds", 1, *options).json()
    assert load_chip(out).figures["sync.launch_ns"].origin == "fitted"
    assert table.with_name("parent.yaml").read_text() == PARENT
    checked = cubevec("validate", table, "--chip", out, "--held-back", *options).json()
    assert checked["overall"] == fit["overall"]["held_back"]


def test_a_users_file_takes_over_what_it_inherits(table):
    own = table.with_name("own.yaml")
    own.write_text("extends: ascend-910b3  # no newline")
    [constant] = calibrate(table, chip=own, out=own, only="hbm.efficiency", rounds=1, **FAST).constants
    assert own.read_text().startswith("extends: ascend-910b3  # no newline\nhbm.efficiency")
    assert constant.low <= load_chip(own).hbm.efficiency == constant.after < constant.before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "hbm.eficiency"}, "did you mean 'hbm.efficiency'"),
        ({"out": "one.yaml"}, "several chips"),
        ({"out": "one.yaml", "in_place": True}, "not both"),
        ({"skip": "*"}, "no constant"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(table, **options)


@pytest.mark.parametrize(
    "text",
    [
        "# 芯片\r\nHBM:\r\n  Latency-ns: 5  # old\r\n",
        "hbm:\n  latency_ns:\n    value: 5\n    fit: [1, 9]\n...\n",
        '{"hbm": {"latency_ns": {"value": 5, "origin": "measured"}}}',
        "{name: x}",
        "  name: x",
    ],
)
def test_any_style_of_yaml_is_rewritten(tmp_path, text):
    path = tmp_path / "chip.yaml"
    path.write_bytes(text.encode())
    path.write_text(ChipText(path).with_fitted({"hbm.latency_ns": 7e-5}), encoding="utf-8")
    chip = load_chip({"extends": "ascend-910b3", **yaml.safe_load(path.read_text(encoding="utf-8"))})
    assert (chip.hbm.latency_ns, chip.figures["hbm.latency_ns"].origin) == (7e-5, "fitted")


@pytest.mark.parametrize("high", [1.0, 256.0, 2000.0, 12000.0])
def test_a_constant_reaches_exactly_its_bounds(high):
    constant = Constant("key", None, (), 0.5, 0.0, high)
    assert [str(constant.value_at(at)) for at in (0, 1)] == ["0.0", str(high)]


def test_the_fit_keeps_to_bounds_shrugs_off_outliers_and_skips_deaf_rows():
    slopes = np.zeros((60, 3))
    slopes[:30, :2] = np.random.default_rng(0).uniform(0.2, 2, (30, 2)) * np.tile([[1, 0], [0, 1]], (15, 1))
    slopes[30:, 2] = 1
    outliers, asked = 3.0 * (np.arange(60) < 4), []

    def residuals(positions, wanted):
        asked.append(wanted.sum())
        return slopes @ (positions - [0.2, 0.7, 1.5]) + outliers

    fit = Fit(residuals, np.full(3, 0.5), np.ones((60, 3), bool), [at // 30 for at in range(60)])
    fit.round()
    assert fit.positions == pytest.approx([0.2, 0.7, 1], abs=0.02)
    assert sum(asked[1:7]) == 3 * (30 + 10)
