"""Styles: presets, kept as data, of how a family of kernels is written."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from cubevec.errors import InputError, suggestion
from cubevec.hardware.library import LibraryKernel
from cubevec.hardware.schedule import Schedule
from cubevec.reading.bundled import files_in
from cubevec.reading.schema import NonNegative, Share, Size, Spec, parse
from cubevec.reading.yaml_reader import read_yaml

_STYLES_DIR = Path(__file__).parent / "styles"


class WaitRule(Spec):
    """The tiles for which a compiler waits for every matrix instruction before it issues the next."""

    warps: Size
    out_row_bytes: Size
    max_tile_k: Size


class SharedMemoryLoop(Spec):
    """How a GPU's main loop is written."""

    producer_warp: bool = True
    """A warp of its own issues the loads. If not, the warps that multiply do, and they convert too."""
    step_cycles: NonNegative = 0
    """The barriers and address arithmetic that go with the loads of one K step."""
    conversion_step_cycles: NonNegative = 0
    """The same for a step that converts, where the warps that multiply do that."""
    max_stages: Size = 16
    """The most that a default schedule takes."""
    power_of_two_tiles: bool = False
    largest_tile_filling: Share | None = None
    """The default is the largest tile that occupies this share of the cores, whatever its last wave wastes."""
    fused_chains: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """What converting inside the loop adds to a weight format's chain; `other` is for the rest."""
    activation_chain: tuple[str, ...] = ()
    """The same for activations."""
    waits_for_cube: WaitRule | None = None


class Style(Spec):
    """One file of `styles/`."""

    description: str
    main_loop: Literal["l0_tiled", "shared_memory"]
    """Whether a matmul's operands pass through L1 and L0 on split cores, or through a GPU's shared memory."""
    dealing: Literal["static", "dynamic"]
    """How the blocks of vector kernels reach cores."""
    schedule: Schedule = Field(default_factory=Schedule)
    """Defaults for what a case leaves out."""
    chains: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The dequant chain for a number format, where it is not the best that the chip allows."""
    plain_weights: dict[str, Literal["scale", "scale_and_offset"]] = Field(default_factory=dict)
    """What it applies to weights of a plain integer type, where it has no kernel that only converts them."""
    shared_memory: SharedMemoryLoop = Field(default_factory=SharedMemoryLoop)
    hand_written: str | None = None
    """Of a library with `kernels`: the style of stated schedules, and of the cases that it has no kernel for."""
    kernels: tuple[LibraryKernel, ...] = ()
    """The first that suits a case runs it."""


@cache
def load_style(name: str) -> Style:
    """The style of that name."""
    files = files_in(_STYLES_DIR)
    if name not in files:
        raise InputError(f"style: '{name}' is not known; {suggestion(name, files)}")
    return parse(Style, read_yaml(files[name]), name)
