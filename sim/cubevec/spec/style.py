"""Styles: presets, kept as data, of how a family of kernels is written."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from cubevec.errors import InputError, suggestion
from cubevec.spec.bundled import files_in
from cubevec.spec.schedule import Schedule
from cubevec.spec.schema import Spec, parse
from cubevec.spec.yaml_reader import read_yaml

_STYLES_DIR = Path(__file__).parent / "styles"


class Style(Spec):
    """One file of `styles/`."""

    description: str
    main_loop: str
    """The matmul main loop, by its registered name."""
    dealing: Literal["static", "dynamic"]
    """How the blocks of vector kernels reach cores."""
    schedule: Schedule = Field(default_factory=Schedule)
    """Defaults for what a case leaves out."""
    chains: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The dequant chain for a number format, where it is not the best that the chip allows."""


@cache
def load_style(name: str) -> Style:
    """The style of that name."""
    files = files_in(_STYLES_DIR)
    if name not in files:
        raise InputError(f"style: '{name}' is not known; {suggestion(name, files)}")
    return parse(Style, read_yaml(files[name]), name)
