"""Who wrote a case's kernel: the chip's library, unless the case states how, or the library lacks it."""

from operator import attrgetter
from types import SimpleNamespace
from typing import NamedTuple

from cubevec.hardware.chip import Chip
from cubevec.hardware.library import LibraryKernel
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.ops.case import Case

# They say nothing about a kernel on split cores: some are a collective's, and the rest a GPU's.
_OTHER_KEYS = {"algorithm", "protocol", "chunks", "link_cores"}
_OTHER_KEYS |= {"warps", "blocks_per_core", "cluster_m", "cluster_n", "swap_operands"}


class Author(NamedTuple):
    """A style and, if that is a library with rules, which of its kernels."""

    style: str
    kernel: LibraryKernel | None = None


def author_of(case: Case, chip: Chip) -> Author:
    """A library with a `hand_written` style keeps its kernel for a case that names it, whatever else that states."""
    stated = case.schedule
    name = chip.style if stated.style is None else stated.style
    style = load_style(name)
    kernel = next((each for each in style.kernels if _suits(each, case, chip)), None)
    insists = stated.style and style.hand_written
    if kernel is None or (not insists and _shapes(stated, kernel)):
        return Author(style.hand_written or name)
    if kernel.schedule.style in (None, name):
        return Author(name, kernel)
    referred = case.model_copy(
        update={"schedule": stated.model_copy(update={"style": kernel.schedule.style})}
    )
    own = author_of(referred, chip)
    return own if own.kernel else Author(own.style, kernel)


def _suits(kernel: LibraryKernel, case: Case, chip: Chip) -> bool:
    def value_of(name: str) -> object:
        value = attrgetter(name)(SimpleNamespace(chip=chip) if name.startswith("chip.") else case)
        return list(value) if isinstance(value, tuple) else value

    return case.op in kernel.when["op"] and all(
        value_of(name) in allowed for name, allowed in kernel.when.items()
    )


def _shapes(stated: Schedule, kernel: LibraryKernel) -> bool:
    keys = {key for key, value in stated if value is not None} - _OTHER_KEYS
    return bool(keys if kernel.shaped_by is None else keys.intersection(kernel.shaped_by))
