"""`cubevec.workloads`."""

from dataclasses import asdict, dataclass
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.reading.bundled import WORKLOADS_DIR, files_in, squeezed
from cubevec.reading.yaml_reader import parse_yaml

_KINDS = {"cases": ("case", "run"), "studies": ("study", "study"), "models": ("model", "model")}


@dataclass(frozen=True)
class BundledWorkload:
    """A bundled case, study or model description, and the command that takes it."""

    name: str
    kind: str
    command: str
    description: str
    text: str
    """Its YAML file: a start for one of your own."""

    def to_dict(self) -> dict[str, Any]:
        """As JSON data."""
        return asdict(self)


def workloads(*names: str) -> list[BundledWorkload]:
    """Everything bundled, or those named."""
    found = []
    for folder, (kind, command) in _KINDS.items():
        for name, path in files_in(WORKLOADS_DIR / folder).items():
            text = path.read_text(encoding="utf-8")
            data = parse_yaml(text, name)
            found.append(
                BundledWorkload(name, kind, command, data.get("title") or data.get("description", ""), text)
            )
    by_name = {squeezed(workload.name): workload for workload in found}
    for name in names:
        if squeezed(name) not in by_name:
            raise InputError(f"no workload '{name}'; {suggestion(name, (known.name for known in found))}")
    return [by_name[squeezed(name)] for name in names] or found
