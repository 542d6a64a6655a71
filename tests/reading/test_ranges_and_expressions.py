from types import SimpleNamespace

import numpy as np
import pytest

from cubevec.errors import InputError
from cubevec.reading.expression import parse_expression
from cubevec.reading.ranges import parse_values
from cubevec.studies.grid.rows import crossings


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("1..4", [1, 2, 3, 4]),
        ("1..4096:x8", [1, 8, 64, 512, 4096]),
        ("1..1000:x10", [1, 10, 100, 1000]),
        ("1..7:x2", [1, 2, 4]),
        ("1..4:x1.3", [1, 2, 3, 4]),
        ("0.25..1:x2", [0.25, 0.5, 1]),
        ("0..0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("16..48:+16", [16, 32, 48]),
        ("1, 3, 8..32:x2,1e3", [1, 3, 8, 16, 32, 1000]),
        ("row,column,null,true", ["row", "column", None, True]),
        ("[1, 2..3]", [1, 2, 3]),
        ("[1,2],[3,4]", [[1, 2], [3, 4]]),
        ("{element: int4, block_cols: 64},bf16", [{"element": "int4", "block_cols": 64}, "bf16"]),
        ("../a.yaml,1/../b.yaml", ["../a.yaml", "1/../b.yaml"]),
        (["1..2", 5], [1, 2, 5]),
        (np.array([1, 2]), [1, 2]),
        (7, [7]),
    ],
)
def test_values(written, values):
    assert repr(parse_values(written, "m")) == repr(values)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("", "has no values"),
        ("8..1", "write 1..8"),
        ("1..8:0", "step must be above 0"),
        ("0..8:x2", "start above 0"),
        ("1..8:x1", "factor must be above 1"),
        ("1..4k", "not a range"),
        ("1..1e30", "limit of 1,000,000"),
        ("1..2:x1.000000001", "limit of 1,000,000"),
    ],
)
def test_bad_values(written, message):
    with pytest.raises(InputError, match=message):
        parse_values(written, "m")


def value_of(text):
    names = {"time_us": 4.0, "chip.l2.size_mib": 96, "bound": "hbm", "cores": 40}
    return parse_expression(text).evaluate(SimpleNamespace(value=names.get))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2 * Time_us + chip.l2.size_mib / 32", 11),
        ("1 < time_us <= 4 and bound == 'HBM'", True),
        ("bound not in ('hbm', 'l2')", False),
        ("cores == '40'", True),
        ("'bm' in bound", True),
        ("absent + 1", None),
        ("absent < 1", False),
        ("(absent or 0) + 1", 1),
        ("1 / (time_us - 4)", None),
        ("9 ** 9 ** 9", None),
        ("sqrt(time_us) if bound != 'cube' else -1", 2),
        ("round(time_us / 3, 2)", 1.33),
    ],
)
def test_expressions(text, value):
    assert value_of(text) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_us = 3", "compare with =="),
        ("time_us < 3ms", "without units"),
        ("print(1)", "cannot call that"),
        ("sqr(2)", "did you mean 'sqrt'"),
        ("1e999", "must be below"),
        ("bound[0]", "only names"),
        ("bound * 3", "cannot be worked out from 'hbm', 3"),
        ("bound < 3", "cannot be worked out"),
        ("argmin(m)", "takes 2 values"),
        ("-" * 100 + "1", "nested deeper"),
    ],
)
def test_bad_expressions(text, message):
    with pytest.raises(InputError, match=message):
        value_of(text)


def test_touching_a_level_is_not_crossing_it():
    assert crossings([2, 1, 2, 1, 0.5, 0.2, 3], 1) == [4, 6]
