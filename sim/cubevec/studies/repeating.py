"""The settings that repeat a result from any folder. Its own `case` names files as the user typed them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cubevec.errors import InputError
from cubevec.graph.result import WorkloadResult
from cubevec.hardware.chip_file import find_chip, load_chip
from cubevec.importers.case_file import read_settings
from cubevec.ops.settings import written_chip
from cubevec.reading.bundled import CONFIGS_DIR

CASE_FILE, RESULT_FILE = "case.yaml", "result.json"


def stored_folder(result: WorkloadResult) -> Path | None:
    """The folder that `--out` wrote, if the result was read from there."""
    return getattr(result, "_folder", None)


def located_case(result: WorkloadResult) -> dict[str, Any]:
    """Its case, with the user's chip and files as they were when it ran, where that is still known."""
    case, folder = result.case, stored_folder(result)
    placed = [key for key in case if key == "model" or key.endswith("_file")]
    if not _is_bundled(case["chip"]):
        placed.append("chip")
    if "chip" in placed and (job := getattr(result, "_job", None)):
        return case | written_chip({"chip": job.chip})
    if placed and folder and (folder / CASE_FILE).is_file():
        written = read_settings(folder / CASE_FILE)
        return case | {key: written[key] for key in placed if key in written}
    return case


def self_contained(case: Mapping[str, Any]) -> dict[str, Any]:
    """The case for any folder: a user's chip is written out, and other files get their full paths."""
    moved = {key: str(Path(case[key]).expanduser().resolve()) for key in case if key.endswith("_file")}
    if "model" in case and (model := Path(case["model"]).expanduser()).exists():
        moved["model"] = str(model.absolute())  # a model in a cache is a link, and is named after its folder
    if not _is_bundled(case["chip"]):
        moved |= written_chip({"chip": load_chip(case["chip"])})
    return {**case, **moved}


def _is_bundled(chip: object) -> bool:
    try:
        return isinstance(chip, str) and find_chip(chip).parent == CONFIGS_DIR
    except InputError:
        return False
