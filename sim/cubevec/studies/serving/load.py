"""The requests that a server is sent."""

from typing import NamedTuple

import numpy as np

from cubevec.errors import InputError
from cubevec.importers.tables.requests import Request, read_requests
from cubevec.reading.limits import MAX_REQUESTS
from cubevec.studies.serving.deployment import Deployment

_CLIENTS, _REQUESTS_A_CLIENT, _REQUESTS_AT_A_RATE = 32, 10, 1000
_PLENTY_A_GROUP = 10_240  # of requests


class RequestLoad(NamedTuple):
    """Without `concurrency`, each request has its time of arrival."""

    requests: list[Request]
    concurrency: int | None

    def part(self, share: float) -> "RequestLoad":
        """What falls to that share of the chips, taken evenly from the whole."""
        count = len(self.requests)
        kept = np.linspace(0, count, max(1, round(count * share)), endpoint=False).astype(int)
        return RequestLoad(
            [self.requests[at] for at in kept], self.concurrency and max(1, round(self.concurrency * share))
        )


def load_of(deployment: Deployment) -> RequestLoad:
    """The same for the same `seed`."""
    if deployment.requests_file:
        load = _listed(deployment, read_requests(deployment.requests_file))
    else:
        load = _drawn(deployment)

    def with_hit(request: Request) -> Request:
        """The last token is always computed, since it gives the first of the answer."""
        shared = round(request.input_len * deployment.prefix_hit_share)
        return request._replace(
            cached_len=min(
                request.input_len - 1, shared if request.cached_len is None else request.cached_len
            )
        )

    return load._replace(requests=list(map(with_hit, load.requests)))


def _listed(deployment: Deployment, requests: list[Request]) -> RequestLoad:
    if requests[0].arrival_us is None:
        return RequestLoad(requests, min(len(requests), deployment.concurrency or _CLIENTS))
    if deployment.concurrency:
        raise InputError(
            f"{deployment.requests_file}: its arrivals are a load of their own; remove concurrency"
        )
    first_us = min(each.arrival_us or 0 for each in requests)
    moved = (each._replace(arrival_us=(each.arrival_us or 0) - first_us) for each in requests)
    return RequestLoad(sorted(moved, key=lambda each: each.arrival_us or 0), None)


def _drawn(deployment: Deployment) -> RequestLoad:
    rate, random = deployment.requests_per_s, np.random.RandomState(deployment.seed)
    clients = None if rate else deployment.concurrency or min(_CLIENTS, deployment.requests or _CLIENTS)
    count = deployment.requests or _REQUESTS_AT_A_RATE
    if clients and not deployment.requests:
        plenty = max(2 * clients, _PLENTY_A_GROUP * deployment.layout.dp)
        count = min(clients * _REQUESTS_A_CLIENT, plenty, MAX_REQUESTS)
    outputs = np.rint(deployment.output_len * (1 + deployment.length_spread * random.uniform(-1, 1, count)))
    gaps_us = random.exponential(1e6 / (rate or 1), count)
    arrivals_us = (np.cumsum(gaps_us) - gaps_us[0]).tolist() if rate else [None] * count
    both = zip(outputs.tolist(), arrivals_us, strict=True)
    return RequestLoad(
        [Request(deployment.input_len, max(1, int(size)), None, at_us) for size, at_us in both], clients
    )
