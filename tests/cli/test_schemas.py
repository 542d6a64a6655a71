"""Do the JSON Schemas accept the bundled files, and flag a wrong key?"""

import jsonschema
import pytest

from command_line import cubevec
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR
from cubevec.reading.yaml_reader import read_yaml


@pytest.mark.parametrize(
    ("kind", "folder"),
    [("case", WORKLOADS_DIR / "cases"), ("chip", CONFIGS_DIR), ("study", WORKLOADS_DIR / "studies")],
)
def test_schemas(kind, folder):
    validator = jsonschema.Draft202012Validator(cubevec("schema", kind).json())
    files = [read_yaml(file) for file in folder.glob("*.yaml")]
    assert [error.message for data in files for error in validator.iter_errors(data)] == []
    assert not validator.is_valid(files[0] | {"misspelt": 1})


def test_the_schema_of_a_model_takes_the_bundled_ones_and_no_unknown_key():
    validator = jsonschema.Draft202012Validator(cubevec("schema", "model").json())
    for path in (WORKLOADS_DIR / "models").glob("*.yaml"):
        validator.validate(read_yaml(path))
        assert not validator.is_valid(read_yaml(path) | {"layer": 3})
