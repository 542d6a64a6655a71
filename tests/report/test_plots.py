"""Can each plot be read: its labels, its roofs, and series that are equal?"""

import io

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import cubevec as cv
from cubevec.report import plots
from cubevec.report.colours import PALETTE
from cubevec.report.labels import without_shared
from cubevec.report.plots.style import figure_bytes

CASE = {"chip": "ascend-910b1", "m": 128, "n": 256, "k": 256}
LONG = "chip.cores.cube.paths.gm_to_l1_nd2nz.bytes_per_cycle"


def swept(**options):
    return cv.sweep(CASE, workers=1, store=False, **options)


def legend_of(figure):
    return [text.get_text() for text in (figure.legends or [figure.axes[0].get_legend()])[0].get_texts()]


def colours_seen(figure, count):
    """Whether each of the first colours has pixels inside the axes."""
    pixels = imread(io.BytesIO(figure_bytes(figure)))[::-1, :, :3]
    (left, bottom), (right, top) = (figure.axes[0].get_position().get_points() * pixels.shape[1::-1]).astype(
        int
    )
    inside = pixels[bottom:top, left:right]
    return [(np.abs(inside - to_rgb(colour)).max(axis=2) < 0.02).sum() > 10 for colour in PALETTE[:count]]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["m=1, n=2", "m=1, n=3"], ["m=1, n=2", "m=1, n=3"]),
        (["", "one long value"], ["", "one long value"]),
        (["shared=1, also=2, n=3", "shared=1, also=2, n=4"], ["…n=3", "…n=4"]),
        (["the-down-row-of-a-model", "the-down-column-of-a-model"], ["…down-row-…", "…down-column-…"]),
        (
            ["a=1, same=0, b=1", "a=2, same=0, b=1", "a=2, same=0, b=2"],
            ["a=1, …b=1", "a=2, …b=1", "a=2, …b=2"],
        ),
    ],
)
def test_long_labels_lose_only_what_they_share(labels, expected):
    assert without_shared(labels, 12) == expected


def test_bars_with_long_names_show_the_value_that_differs():
    runs = cv.compare(
        CASE | {"name": "a long name " * 6}, CASE | {"name": "a long name " * 6}, vary={LONG: [64, 128]}
    ).runs
    for figure in (plots.comparison_figure(runs), plots.comparison_stalls_figure(runs)):
        labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
        assert len(set(labels)) == 4 and ["=128" in label for label in labels] == [False, True] * 2


def test_equal_lines_and_equal_points_all_show():
    sizes = {"chip.l2.size_mib": [48, 96, 192]}
    assert all(colours_seen(swept(vary={"m": "16..1024:x4"} | sizes).figure("time_us"), 3))
    assert all(colours_seen(swept(vary=sizes, pareto=["time_us", "tflops"]).figure("pareto"), 3))
    runs = cv.compare(CASE, vary=sizes).runs
    assert len({run.time_us for run in runs}) == 1
    sizes_pt = [line.get_markersize() for line in plots.roofline_figure(runs).axes[0].lines[2:]]
    assert sizes_pt[0] > sizes_pt[1] + 3 > sizes_pt[2] + 6


def test_a_pareto_plot_names_its_axes_and_its_points_in_words():
    vary = {"tile_n": [16, 256], "chip.l2.size_mib": [96, 192]}
    result = swept(vary=vary, pareto=["time_us", "l2_read_bytes"])
    figure = result.figure("pareto")
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("time (µs)", "L2 read (bytes)")
    front = sorted(result.pareto, key=lambda row: row["time_us"])[::2]
    named = [f"{at}: tile_n={row['tile_n']}, L2 size (MiB)=96 or 192" for at, row in enumerate(front, 1)]
    assert legend_of(figure)[-len(front) :] == named
    assert [text.xy for text in figure.axes[0].texts] == [
        (row["time_us"], row["l2_read_bytes"]) for row in front
    ]


def test_the_roofline_has_a_roof_for_each_unit():
    result = cv.run(CASE)
    assert result.vector_peak_tflops == pytest.approx(48 * 32 * 1850e6 / 1e12)
    cube, vector = legend_of(result.figure("roofline"))[:2]
    assert cube.startswith("cube roof: 364 TFLOP/s") and vector.startswith("vector roof: 2.84 TFLOP/s")


@pytest.mark.parametrize(
    ("changes", "limit"),
    [({"chip.clock_mhz": 100}, "the vector unit"), ({"chip.hbm.bandwidth_gb_s": 50}, "HBM bandwidth")],
)
def test_vector_work_lies_under_the_roof_that_bounds_it(changes, limit):
    figure = cv.run(chip="ascend-910b1", op="add", m=2048, n=2048, **changes).figure("roofline")
    roof, point, _ = figure.axes[0].lines
    ((x, y),) = point.get_xydata()
    assert 0.3 < y / np.interp(x, *roof.get_data()) <= 1
    assert figure.get_suptitle().endswith(f"the roof that {limit} sets")
