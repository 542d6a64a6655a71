"""The one look of all plots. Draw inside `styled()`; nothing here touches pyplot or global settings."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from cubevec.report.colours import GRID, INK, MUTED, PALETTE
from cubevec.report.labels import cut_in_middle, without_shared

MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
"""One for each colour of the palette, so that lines differ by more than colour."""

_MOST_LINES = 3
_HEADLINE_LETTERS_PER_IN = 10.5
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "WenQuanYi Zen Hei",
    "PingFang SC",
    "Microsoft YaHei",
)


@cache
def _settings() -> dict[Any, Any]:
    installed = font_manager.fontManager.get_font_names()
    return {
        "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"],
        "font.size": 9,
        "text.color": INK,
        "text.usetex": False,
        "figure.constrained_layout.use": True,
        "figure.facecolor": "white",
        "figure.titlesize": 11,
        "figure.titleweight": "bold",
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.edgecolor": MUTED,
        "axes.labelcolor": INK,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": GRID,
        "grid.linewidth": 0.6,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "lines.linewidth": 1.5,
        "lines.markersize": 4,
        "legend.frameon": False,
        "savefig.dpi": 120,
        "svg.fonttype": "none",
        "svg.hashsalt": "cubevec",  # the same bytes for the same plot
    }


@contextmanager
def styled() -> Iterator[None]:
    """The look, as a `with` block or as `@styled()` on a function that draws."""
    with matplotlib.rc_context(_settings()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@styled()
def new_figure(width_in: float = 7.5, height_in: float = 4.2) -> Figure:
    """An empty figure."""
    return Figure(figsize=(width_in, height_in))


def literal(text: object, longest: int = 120) -> str:
    """A user's text as a label: not read as mathematics, nor dropped from a legend."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    shown = cut_in_middle(shown, longest)
    if shown.startswith("_"):
        shown = "\N{ZERO WIDTH SPACE}" + shown
    return shown.replace("$", r"\$")


def literals(texts: Sequence[str], width: int) -> list[str]:
    """Labels that stand side by side. Long ones lose what they all share, and are then wrapped."""
    return [_wrapped(text, width) for text in without_shared(texts, width)]


def add_headline(figure: Figure, sentence: str) -> None:
    """What the figure says, above it."""
    width = int(figure.get_figwidth() * _HEADLINE_LETTERS_PER_IN)
    figure.suptitle(_wrapped(sentence.removesuffix("."), width), x=0.01, ha="left")


def log_locator(values: Sequence[float]) -> LogLocator:
    """Ticks at 1, 2 and 5 of each decade, where there is room."""
    return LogLocator(subs=(1, 2, 5) if max(values) < 300 * min(values) else (1,))


def plain_log_ticks(axes: Axes) -> None:
    """Number both logarithmic axes without exponents."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(log_locator(list(axis.get_view_interval())))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter(NullFormatter())


def _wrapped(text: str, width: int) -> str:
    lines = textwrap.wrap(cut_in_middle(text, _MOST_LINES * width), width)
    return "\n".join(literal(line, width) for line in lines)


@styled()
def figure_bytes(figure: Figure, fmt: str = "png") -> bytes:
    """The figure as a PNG or SVG file, with no date in it."""
    content = io.BytesIO()
    if layout := figure.get_layout_engine():  # left to savefig, this would draw the figure twice
        layout.execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
        figure.set_layout_engine(None)
    try:
        figure.savefig(content, format=fmt, metadata={"Date": None} if fmt == "svg" else {"Software": None})
    finally:
        if layout:
            figure.set_layout_engine(layout)
    return content.getvalue()
