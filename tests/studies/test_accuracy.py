import json
from pathlib import Path

import pytest

from cubevec.api.validate import validate
from cubevec.importers.tables.entries import bundled_tables

RECORDED = json.loads((Path(__file__).parents[2] / "reports/accuracy/errors.json").read_text())


@pytest.mark.parametrize("table", bundled_tables())
def test_accuracy_has_not_slipped(table):
    """After a change that is meant to move it, run benchmarks/accuracy.py."""
    result = validate(table, sample=RECORDED["sample_rows"], engine="compiled", workers=1)
    assert result.failures == {}
    assert result.overall.mean <= RECORDED["tables"][f"gpu/{table}"]["sample"]["mean"] + 0.01
