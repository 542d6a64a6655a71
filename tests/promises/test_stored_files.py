"""What users stored with a release opens whole. Its model and study files are read by `readings`."""

import shlex
from pathlib import Path

import pytest

import cubevec
from command_line import cubevec as command
from promises.releases import losses, read

ABOUT_THE_FILE = ("format_version", "extends", "name", "description", "aliases", "sources")


@pytest.fixture(autouse=True)
def in_the_release(release, monkeypatch):
    monkeypatch.chdir(release)


def files(*patterns):
    found = [sorted(Path().glob(pattern)) for pattern in patterns]
    assert all(found), patterns
    return [path for paths in found for path in paths]


def stated_figures(section, prefix=""):
    """Each value that a chip file states is given by its dotted key, with its origin if it has one."""
    for key, value in section.items():
        dotted = prefix + key.lower()
        if isinstance(value, dict) and "value" in value:
            yield dotted, {part: text for part, text in value.items() if part != "fit"}
        elif isinstance(value, dict):
            yield from stated_figures(value, f"{dotted}.")
        elif dotted not in ABOUT_THE_FILE:
            yield dotted, {"value": value}


def lowered(value):
    return value.lower() if isinstance(value, str) else value


def test_a_chip_file_keeps_every_figure_with_its_origin():
    for path in files("chips/*.yaml", "written/*.yaml"):
        stated, chip = read(path), cubevec.chips(path)[0].to_dict()
        assert chip["description"] == stated["description"]
        assert not losses(stated.pop("sources", {}), chip["sources"])
        figures = {figure["key"]: figure for figure in chip["figures"]}
        for key, figure in stated_figures(stated):
            if figure["value"] is None:
                assert not [other for other in figures if f"{other}.".startswith(f"{key}.")], path
            else:
                assert lowered(figures[key]["value"]) == lowered(figure.pop("value")), (path, key)
                assert not losses(figure, figures[key]), (path, key)
        assert cubevec.run(chip=path, m=16, n=64, k=64).time_us > 0


def test_a_case_file_runs_with_every_key_that_it_states():
    for path in files("cases/*.yaml", "written/**/case.yaml"):
        stated, result = read(path), cubevec.run(path)
        stated |= stated.pop("schedule", {})
        if isinstance(stated["chip"], str):
            assert result.chip == Path(stated.pop("chip")).stem
        assert not losses(stated, result.case | result.schedule), path


def test_a_written_case_still_computes_its_op():
    for path in files("written/*/case.yaml"):
        checked = cubevec.check(path)
        assert checked.passed and checked.outputs, path


def test_a_result_opens_with_every_figure_as_it_was():
    for path in files("written/**/result.json", "written/*/comparison.json"):
        for source in (path, path.parent):
            result = cubevec.load_result(source)
            assert not losses(read(path), result.to_dict()), source
        assert str(result)


def test_stored_results_are_compared_as_they_stand():
    paths = files("written/*/result.json")
    runs = command("compare", *paths, "--json").json()["runs"]
    assert [run["time_us"] for run in runs] == [read(path)["time_us"] for path in paths]


def test_a_stored_result_runs_again_with_a_change():
    for path in files("written/*/result.json"):
        runs = cubevec.compare(path, vary={"l2": ["cold", "warm"]}).runs
        assert [run.case["l2"] for run in runs] == ["cold", "warm"]
        assert not losses(read(path)["schedule"], runs[0].schedule), path


def test_a_sweep_runs_in_an_old_store_and_leaves_it_intact():
    """A later version keys its results by its own code, so it need not reuse the old ones."""
    before = {path: path.read_bytes() for path in files("written/store/*")}
    (line,) = [line for line in read("calls.yaml")["kept"] if "--store" in line]
    rows = command(*shlex.split(line), "--json").json()["rows"]
    assert {row["q_len"]: row["failure"] for row in rows if row["time_us"] > 0} == {32: None, 64: None}
    assert {path: path.read_bytes() for path in before} == before
