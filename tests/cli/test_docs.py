"""Do the manual's commands exist and run, and do its links lead somewhere?"""

import re
import shlex
from pathlib import Path

import pytest
import typer

from command_line import cubevec
from cubevec.cli.app import app
from cubevec.hardware.chip_file import load_chip
from cubevec.hardware.schedule import Schedule

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fenced(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def commands_in(page):
    text = page.read_text().replace("\\\n", " ")
    code = re.findall(r"```\w*\n(.*?)```", text, re.DOTALL) + re.findall(r"^ {4}(.*)", text, re.M)
    return re.findall(r"^cubevec (.*)", "\n".join(code), re.M) + re.findall(
        r"`cubevec ([a-z]+ [^`\n]*)`", text
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_flags_that_the_page_uses(page):
    commands = typer.main.get_command(app).commands
    for line in commands_in(page):
        name, *words = shlex.split(line, comments=True)
        known = {flag for option in commands[name].params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word)} <= known | {"--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_guide_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in zip(["o.yaml", "next.yaml"], fenced("guide.md", "yaml"), strict=True):
        (tmp_path / name).write_text(text)
    for line in "".join(fenced("guide.md", "console")).splitlines():
        finished = cubevec(*shlex.split(line)[1:])
        assert finished.status == 0, (line, finished.err)
    names = {}
    exec(fenced("guide.md", "python")[0], names)
    assert [row["m"] for row in names["rows"]] == [1, 4, 16]
    assert (tmp_path / "o" / "report.html").exists()


def test_the_example_chip_gains_a_direct_path(tmp_path):
    (tmp_path / "chip.yaml").write_text(fenced("files.md", "yaml")[0])
    assert load_chip(tmp_path / "chip.yaml").vector_core.find_path("ub", "l1").bytes_per_cycle == 128


def test_every_schedule_key_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in Schedule.model_fields if f"`{key}" not in manual] == []


def test_the_example_stack_repeats_its_layers(tmp_path):
    (tmp_path / "hybrid.yaml").write_text(fenced("models.md", "yaml")[1])
    layers = cubevec("model", tmp_path / "hybrid.yaml", "--chip", "h100-sxm", "--json").json()["layers"]
    assert ["linear_attention" in layer["ops"] for layer in layers] == [True, False] * 12


def test_the_example_kernel_runs(tmp_path):
    (tmp_path / "my_kernels.py").write_text(fenced("programs.md", "python")[0])
    result = cubevec(
        "run", f"{tmp_path}/my_kernels.py:add", "--chip", "h100-sxm", "--json", size=2**24
    ).json()
    assert result["bound"] == "hbm"
