"""A server under a load."""

from typing import TYPE_CHECKING

from cubevec.analysis.words import counted, duration, sentences
from cubevec.analysis.words import figure as digits
from cubevec.arithmetic import GIB
from cubevec.report import plots
from cubevec.report.document import Bullets, Document, Plot, Section, TextTable
from cubevec.studies.serving.result import ServeResult, ServingPoint, layout_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_PERCENTILES = ("p50", "p90", "p99")


def document(result: ServeResult) -> Document:
    """Its latencies and its use of the chips; after a search, also the front."""
    first = duration(result.time_to_first_token_us)
    verdict = f"{result.tokens_per_s:,.0f} tokens a second, with {first} to the first token"
    later_us, spread = result.time_per_output_token_us, ""
    verdict += f" and {duration(later_us)} for each later one." if later_us else "."
    if result.points and result.meets_limits is not False:
        verdict = f"Choose {layout_text(result)} with {counted(result.concurrency or 0, 'client')}. It gives {verdict}"
    elif result.meets_limits is not None:
        verdict += " That meets the limits." if result.meets_limits else " That breaks the limits."
    if ends_us := result.time_per_output_token_range_us:
        low, high = (digits(time_us / 1e3) for time_us in ends_us)
        spread = f"Nine times in ten, a real server takes {low} to {high} ms a token."
    latencies = Plot(lambda: plots.latency_figure(result), "The percentiles of both latencies", "latencies")
    front = Plot(lambda: figure(result), "Tokens a second for each chip against those for each user", "front")
    sections = [
        Section("Warning", result.warnings),
        Section("", [spread, _latencies(result), _summary(result)]),
        Section("The front", [front, _front(result)] if result.points else []),
        Section("", [latencies]),
        Section("Notes", [Bullets([*sentences(result.notes), result.validation])]),
    ]
    load = (
        counted(result.concurrency, "client") if result.concurrency else counted(result.requests, "request")
    )
    lengths = f"{result.input_len:,.0f} tokens in and {result.output_len:,.0f} out"
    title = f"{result.model} on {result.server}, {load}, {lengths}"
    return Document(title, verdict, sections, f"on {result.chips:,} x {result.chip}")


def figure(result: ServeResult) -> "Figure":
    """A search's front, or else the latencies."""
    return plots.front_figure(result) if result.points else plots.latency_figure(result)


def _latencies(result: ServeResult) -> TextTable:
    both = (
        ("to the first token", result.time_to_first_token_us, result.time_to_first_token_percentiles_us),
        (
            "for each later token",
            result.time_per_output_token_us,
            result.time_per_output_token_percentiles_us,
        ),
    )
    rows = [
        [name, *(digits(time_us / 1e3) for time_us in (mean_us, *(own[key] for key in _SHOWN_PERCENTILES)))]
        for name, mean_us, own in both
        if mean_us
    ]
    return TextTable(("ms", "mean", *_SHOWN_PERCENTILES), rows, sortable=False)


def _summary(result: ServeResult) -> TextTable:
    pools = f", and {counted(result.prefill_chips, 'chip')} for prompts" if result.prefill_chips else ""
    rows = {
        "layout": layout_text(result) + pools,
        "throughput": f"{result.tokens_per_s_per_chip:,.0f} tokens a second on each chip, "
        f"{digits(result.requests_per_s)} requests a second in all",
        "steps": f"a mean of {result.mean_batch:,.1f} sequences; {result.prefill_share:.0%} of the time is in steps "
        "that read a prompt",
        "KV cache": f"{result.cache_use_share:.0%} of {result.cache_capacity_bytes / GIB:,.1f} GiB on average and "
        f"{result.peak_cache_use_share:.0%} at most, beside {result.weight_bytes / GIB:,.1f} GiB of weights",
    }
    if result.energy_per_token_uj:
        rows["energy"] = (
            f"{digits(result.energy_per_token_uj / 1e6)} J for each output token, in the chips alone"
        )
    return TextTable(("", ""), list(rows.items()), word_columns=(0, 1), sortable=False)


def _front(result: ServeResult) -> TextTable:
    def row(point: ServingPoint) -> list[object]:
        speeds = f"{point.tokens_per_s_per_chip:,.0f}", f"{point.tokens_per_s_per_user:,.1f}"
        return [layout_text(point), point.concurrency, *speeds, digits(point.time_to_first_token_us / 1e3)]

    front = sorted(
        (point for point in result.points if point.on_front), key=lambda point: -point.tokens_per_s_per_chip
    )
    headers = ("layout", "clients", "tokens/s a chip", "tokens/s a user", "first token, ms")
    return TextTable(
        headers, list(map(row, front)), note=f"The JSON has all {len(result.points)} points that were tried."
    )
