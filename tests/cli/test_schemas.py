"""Do the JSON Schemas accept the bundled files, and flag a wrong key?"""

import jsonschema
import pytest

from command_line import cubevec
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR
from cubevec.reading.yaml_reader import read_yaml


@pytest.mark.parametrize(
    ("kind", "folder"),
    [
        ("case", WORKLOADS_DIR / "cases"),
        ("chip", CONFIGS_DIR),
        ("study", WORKLOADS_DIR / "studies"),
        ("model", WORKLOADS_DIR / "models"),
    ],
)
def test_schemas(kind, folder):
    validator = jsonschema.Draft202012Validator(cubevec("schema", kind).json())
    files = [read_yaml(file) for file in folder.glob("*.yaml")]
    assert [error.message for data in files for error in validator.iter_errors(data)] == []
    assert not validator.is_valid(files[0] | {"misspelt": 1})
