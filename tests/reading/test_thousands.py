import pytest
import yaml

from command_line import cubevec
from cubevec.errors import InputError
from cubevec.hardware.chip_file import load_chip
from cubevec.importers.case_file import load_job, parse_assignments
from cubevec.reading.expression import parse_expression
from cubevec.reading.ranges import parse_values
from cubevec.reading.yaml_reader import parse_yaml

CASE = {"chip": "ascend-910b3", "n": 128, "k": 128}


@pytest.mark.parametrize(
    ("written", "readings"),
    [
        ("1,024", "1024.*1 and 24"),
        ("512,1,024", "1024.*1 and 24"),
        ("[512, 2,048]", "2048.*2 and 48"),
        ("8,192", "8192.*8 and 192"),
        ("65,536,262,144", "65536.*65 and 536"),
        ("1,600", "1600.*1 and 600"),
        ("512, 50,257", "50257.*50 and 257"),
        ("1..4,096:x2", "4096.*4 and 96"),
        ("1..16,384", "16384.*16 and 384"),
        ("512,1.024", "1024 or 1.024"),
        ("1..8.000", "8000 or 8;"),
    ],
)
def test_a_doubtful_list_is_refused_with_both_readings(written, readings):
    with pytest.raises(InputError, match=f"^m: .*{readings}"):
        parse_values(written, "m")


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("64,128", [64, 128]),
        ("1,256", [1, 256]),
        ("64,512", [64, 512]),
        ("96,192", [96, 192]),
        ("100,200,300", [100, 200, 300]),
        ("8, 192", [8, 192]),
        ("1024,2048", [1024, 2048]),
        ("'1,024',2", [1024, 2]),
        ("0.5,1.125", [0.5, 1.125]),
        ("1.1250", [1.125]),
    ],
)
def test_a_plain_list_is_read(written, values):
    assert parse_values(written, "m") == values


@pytest.mark.parametrize(
    "text", ["set: {m: 4,096, n: 8}", "hbm: {bandwidth_gb_s: 3,256}", "where: [m > 1,000]"]
)
def test_yaml_does_not_split_a_number(text):
    with pytest.raises(InputError, match=r"f.yaml, line 2: '\d,\d{3}' may be the one number"):
        parse_yaml(f"a: 1\n{text}", "f.yaml")


@pytest.mark.parametrize("text", ["m > 1,000", "m == 16,384", "m < 50,257", "at(time_us, m == 8,192)"])
def test_nor_does_an_expression(text):
    with pytest.raises(InputError, match="may be the one number"):
        parse_expression(text)


@pytest.mark.parametrize(
    "settings",
    [
        ["m=8.000"],
        ["m='4.096'"],
        ["m=1", "tile_n=1.024"],
        ["m=1", "chip.cores.cube.count=2.000"],
        ["op=grouped_matmul", "group_counts=512,1,024"],
        ["op=grouped_matmul", "group_counts=512 1 024"],
        ["op=grouped_matmul", "group_list=[512, 1.000]"],
    ],
)
def test_a_doubtful_count_is_refused(settings):
    with pytest.raises(InputError, match="may be"):
        load_job(CASE, parse_assignments(settings))


def test_one_value_may_have_commas_and_a_figure_may_have_three_decimals(tmp_path):
    assert load_job(CASE, parse_assignments(["m=4,096"])).case.m == 4096
    path = tmp_path / "chip.yaml"
    path.write_text(
        "extends: ascend-910b3\nhbm: {efficiency: 1.000}\nsync:\n  launch_ns: {value: 2.125, fit: [1,100]}"
    )
    chip = load_chip(path)
    assert (chip.hbm.efficiency, chip.sync.launch_ns) == (1, 2.125)
    assert yaml.safe_dump(parse_yaml("a: 2.125", "")) == "a: 2.125\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "sweep --chip ascend-910b3 --set n=8 --set k=8 --vary m=1,024",
        "compare qwen3-32b-down-row --vary m=1,024",
        "tune --chip h100-sxm --set n=8 --set k=8 --batch-sizes 1,024",
        "formats --shape 8x1,024",
        "validate library --where m=1,024",
    ],
)
def test_every_flag_that_takes_a_list(arguments):
    finished = cubevec(*arguments.split())
    assert finished.status == 2
    assert "1024, or the two values 1 and 24" in finished.err
