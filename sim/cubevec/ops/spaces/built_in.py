"""The built-in space. It varies only the keys that the kernel reports in its default schedule."""

from cubevec.hardware.style import load_style
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.space import ProductAxes
from cubevec.ops.settings import Job
from cubevec.ops.spaces.chain_choices import other_chains
from cubevec.ops.spaces.link_choices import link_choices
from cubevec.ops.spaces.neighbours import fewer_cores
from cubevec.ops.spaces.space import CHOICES, TILE_KEYS, Point, SearchAxis, Space, each_value, listed_axis

_LEAST_TILE_SIDE = 8
_SCALED_KEYS = (*TILE_KEYS, "split_k", "dequant_cols", "dequant_transfer_rows")
_LEADING_KEYS = ("tile_m", "tile_n", "split_k", "dequant_cols", "dequant_order")


def built_in_space(job: Job, default: Point) -> Space:
    """The space of a job whose default schedule is `default`. What the job states stays as it is."""
    case = job.case
    if isinstance(case, ProductCase):
        axes = ProductAxes(job, case, default).axes() + _link_axes(job, default, leading=False)
    elif not (axes := _link_axes(job, default, leading=True)):
        cores = default.get("cores", job.chip.vector_core.count)
        axes = [*_axes_around(default), listed_axis([{}, *fewer_cores(cores)])]
        axes.append(listed_axis([{}, *other_chains(job, default)]))
    any_size = not load_style(default.get("style", job.chip.style)).shared_memory.power_of_two_tiles

    def offered(option: Point) -> bool:
        return any_size or all(option.get(key, 1).bit_count() == 1 for key in TILE_KEYS)

    return Space(tuple(axes)).narrowed(offered, case.schedule.stated())


def least_time_ps(job: Job) -> int:
    """A time that no schedule beats: a launch that reads a product's cold weights from HBM once. Else 0."""
    case, chip = job.case, job.chip
    if not isinstance(case, ProductCase) or case.l2 != "cold" or case.in_l2 or case.w_sparsity:
        return 0
    weights = sum(count > 0 for count in case.counts) * case.n * case.k
    starting_ns = (
        chip.sync.launch_ns + chip.sync.cube_launch_ns + chip.cube_core.start_ns + chip.hbm.latency_ns
    )
    return round(1e3 * (starting_ns + weights * case.w_dtype.bits / 8 / chip.hbm_read_gb_s))


def _axes_around(default: Point) -> list[SearchAxis]:
    """For any op: sizes from a quarter to four times the default, and the other values of each switch."""
    axes = []
    for key, value in default.items():
        if key in _SCALED_KEYS:
            least = min(value, _LEAST_TILE_SIDE) if key in TILE_KEYS else 1
            sizes = {max(least, value * quarters // 4) for quarters in (1, 2, 8, 16)} - {value}
            axes.append(listed_axis([{}, *each_value(key, sorted(sizes))], key in _LEADING_KEYS))
        elif key in CHOICES:
            others = each_value(key, (other for other in CHOICES[key] if other != value))
            axes.append(listed_axis([{}, *others], key in _LEADING_KEYS))
    return axes


def _link_axes(job: Job, default: Point, leading: bool) -> list[SearchAxis]:
    choices = link_choices(job.chip, default)
    return [listed_axis([{}, *each_value(key, others)], leading) for key, others in choices.items()]
