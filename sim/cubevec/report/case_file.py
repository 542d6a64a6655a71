"""A result's inputs as a case file that repeats the run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from cubevec.hardware.chip_file import find_chip, load_chip
from cubevec.reading.bundled import CONFIGS_DIR


def case_file(case: Mapping[str, Any], schedule: Mapping[str, Any] | None = None) -> str:
    """As YAML, with that schedule stated."""
    settings = {**case, "schedule": dict(schedule)} if schedule else dict(case)
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def self_contained(case: Mapping[str, Any]) -> dict[str, Any]:
    """The case for a file in any folder: a user's chip is written out, and data files get their full paths."""
    files = {key: str(Path(case[key]).expanduser().resolve()) for key in case if key.endswith("_file")}
    chip = case["chip"]
    if not (isinstance(chip, str) and find_chip(chip).parent == CONFIGS_DIR):
        chip = load_chip(chip).model_dump(mode="json", exclude={"figures", "sources"}, exclude_none=True)
    return {**case, **files, "chip": chip}
