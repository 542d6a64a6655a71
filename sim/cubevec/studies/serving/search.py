"""The search over layouts and concurrency, and its front of throughput against each user's speed."""

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import count

from cubevec.errors import InputError
from cubevec.studies.serving.deployment import Deployment, Layout
from cubevec.studies.serving.figures import serving_figures
from cubevec.studies.serving.load import load_of
from cubevec.studies.serving.planner import ServingPlanner
from cubevec.studies.serving.result import ServingPoint

_MOST_CLIENTS_A_GROUP = 1024
_LEAST_GAIN = 1.02  # from twice the clients


def search(deployment: Deployment, planner: ServingPlanner) -> list[ServingPoint]:
    """Keys that the user stated keep their values. A pipeline is tried only where nothing shorter fits."""
    load = load_of(deployment)
    if deployment.requests_per_s or deployment.prefill_layout or load.concurrency is None:
        raise InputError(
            "a search varies the clients of one pool; remove the rate, the arrivals and the prefill keys"
        )
    if deployment.output_len == 1:
        raise InputError("a search ranks the speed of the answers, so output_len must be at least 2")
    links, stated = planner.pricing.chip.links, deployment.model_fields_set
    fixed = {key: getattr(deployment, key) for key in Layout._fields if key in stated}
    most_chips = deployment.chips or max(
        deployment.layout.chips, min(8, links.ranks_per_node if links else 1)
    )
    chosen: dict[tuple[int, ...], Layout] = {}
    for layout in (each._replace(**fixed) for each in planner.layouts(most_chips)):
        if layout.chips <= most_chips and not planner.fault(deployment, layout, load):
            chosen.setdefault(layout[:3], layout)
    if not chosen:
        raise InputError(
            f"no layout of at most {most_chips} chips, with the keys that you stated, fits; raise --chips"
        )
    points = [point for layout in chosen.values() for point in _by_concurrency(deployment, layout, planner)]
    allowed = [point for point in points if point.meets_limits]
    return [
        replace(point, on_front=point.meets_limits and not any(_beats(each, point) for each in allowed))
        for point in points
    ]


def best(points: list[ServingPoint]) -> ServingPoint:
    """The most tokens for each chip within the limits; if none meets them, the fastest for a user."""
    if allowed := [point for point in points if point.meets_limits]:
        return max(allowed, key=lambda point: point.tokens_per_s_per_chip)
    return max(points, key=lambda point: point.tokens_per_s_per_user)


def _by_concurrency(
    deployment: Deployment, layout: Layout, planner: ServingPlanner
) -> Iterator[ServingPoint]:
    """Clients double until the limits break or nothing is gained, and the last step is then halved twice."""

    def at(clients: int) -> ServingPoint:
        figures = serving_figures(
            planner.simulate(deployment.model_copy(update=layout._asdict() | {"concurrency": clients}))
        )
        own = {each.name: figures[each.name] for each in fields(ServingPoint) if each.name in figures}
        return ServingPoint(**own | {"meets_limits": figures["meets_limits"] is not False})

    if deployment.concurrency:
        yield at(deployment.concurrency)
        return
    batches, last = layout.dp * layout.pp, None
    for clients in (batches * 2**power for power in count()):
        yield (point := at(clients))
        stalls = last and point.tokens_per_s_per_chip < _LEAST_GAIN * last.tokens_per_s_per_chip
        if not point.meets_limits or stalls or clients >= _MOST_CLIENTS_A_GROUP * layout.dp:
            break
        last = point
    if last and not point.meets_limits:
        low, high = last.concurrency, point.concurrency
        for _ in range(2):
            if (middle := (low + high) // 2) > low:
                yield (point := at(middle))
                low, high = (middle, high) if point.meets_limits else (low, middle)


def _beats(one: ServingPoint, other: ServingPoint) -> bool:
    both = [(each.tokens_per_s_per_chip, each.tokens_per_s_per_user) for each in (one, other)]
    return both[0] != both[1] and all(a >= b for a, b in zip(*both, strict=True))
