"""Sending tokens to their experts and back, as DeepEP and its relatives do it."""

from math import prod

from cubevec.hardware.chip import Chip
from cubevec.ops.collectives.algorithms import Group, Round
from cubevec.ops.collectives.case import ExpertExchangeCase
from cubevec.ops.collectives.plans import Plan, group_of


def expert_plan(case: ExpertExchangeCase, chip: Chip) -> Plan:
    """One step, in which forwarding within a node keeps pace with what arrives there."""
    group = group_of(case, chip)
    links = group.links
    within, across = copies_sent(case, group)
    sent_bytes, peers = case.m * case.token_bytes, max(1, group.local - 1)
    step = Round(within * sent_bytes, across * sent_bytes, peers=peers, crosses_nodes=group.nodes > 1)
    protocol = links.experts.get(case.mode) or max(links.protocols.values(), key=lambda each: each.efficiency)
    return Plan("direct", case.mode, protocol, (step,), links, peers)


def copies_sent(case: ExpertExchangeCase, group: Group) -> tuple[float, float]:
    """Of one token, on average: those that cross a link within a node, and those that cross the network."""
    if case.mode == "low_latency":
        return case.top_k * (group.local - 1) / group.ranks, case.top_k * (1 - 1 / group.nodes)
    nodes = min(group.nodes, case.max_nodes or group.nodes)
    allowed = max(case.top_k, case.experts * nodes / group.nodes)
    ranks_reached = places_reached(nodes * group.local, allowed, case.top_k)
    nodes_reached = places_reached(nodes, allowed, case.top_k)
    return ranks_reached * (1 - 1 / group.local), nodes_reached * (1 - 1 / group.nodes)


def places_reached(places: int, experts: float, top_k: int) -> float:
    """How many of the places that share the experts equally hold one of a token's, on average."""
    elsewhere = experts - experts / places
    return places * (1 - prod(max(0, elsewhere - drawn) / (experts - drawn) for drawn in range(top_k)))
