"""Choosing a collective's algorithm and protocol, by an estimate of its time as a library does."""

from dataclasses import dataclass
from math import inf

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.links import ALGORITHMS, Links, Protocol
from cubevec.hardware.schedule import Schedule
from cubevec.ops.collectives.algorithms import FLAT, Group, Round, UnsuitedError, tiers
from cubevec.ops.collectives.case import CollectiveCase, LinkCase


@dataclass(frozen=True)
class Plan:
    """One way to run a collective."""

    algorithm: str
    protocol_name: str
    protocol: Protocol
    steps: tuple[Round, ...]
    links: Links
    peers: int
    """The other ranks of the node. A library runs a ring through each, so all their paths are used."""

    def ports_used(self, step: Round) -> int:
        """Over how many of the chip's links a step spreads its bytes."""
        return min(step.peers, self.links.ports)

    def node_ns(self, step: Round) -> float:
        """How long a step holds each link that it uses."""
        links = self.links
        efficiency = min(
            self.protocol.efficiency, (step.in_switch and links.switch_reduction_efficiency) or 1
        )
        efficiency *= self.protocol.reducing_efficiency if step.addends > 1 else 1
        bandwidth_gb_s = min(links.bandwidth_gb_s, (links.peer_bandwidth_gb_s or inf) * self.peers)
        return step.node_bytes * links.ports / (self.ports_used(step) * bandwidth_gb_s * efficiency)

    def network_ns(self, step: Round) -> float:
        """How long a step holds the chip's way out of the node."""
        network = self.links.between_nodes
        efficiency = self.protocol.network_efficiency or self.protocol.efficiency
        return step.network_bytes / (network.bandwidth_gb_s * efficiency) if network else 0

    def latency_ns(self, step: Round) -> float:
        """From a step's last byte leaving until the peer can act on it."""
        tier = (step.crosses_nodes and self.links.between_nodes) or self.links
        signalling_ns = self.protocol.step_ns + self.protocol.peer_ns * (step.peers - 1)
        return tier.latency_ns + signalling_ns if step.sent_bytes else 0

    def estimate_ns(self, chip: Chip) -> float:
        """Links, latencies and HBM, without what the cores add."""

        def step_ns(step: Round) -> float:
            moved_bytes = (step.sent_bytes + step.local_bytes) * (step.addends + step.keeps + 1)
            busy_ns = max(self.node_ns(step), self.network_ns(step), moved_bytes / chip.hbm_read_gb_s)
            return busy_ns + self.latency_ns(step) + 2 * chip.l2.latency_ns

        steps_ns = sum(step.repeats * step_ns(step) for step in self.steps)
        return chip.sync.launch_ns + self.protocol.setup_ns + steps_ns


def plans(case: CollectiveCase, chip: Chip, schedule: Schedule) -> list[Plan]:
    """Every plan that the schedule allows, the most promising first."""
    group = group_of(case, chip)
    for key, known in (("algorithm", ALGORITHMS), ("protocol", list(group.links.protocols))):
        if (stated := getattr(schedule, key)) not in (None, *known):
            raise InputError(f"{key}: '{stated}' is not known; {suggestion(stated, known)}")
    found = _plans(case.op, case.bytes, group, chip, schedule)
    if not found:
        wanted = f"protocol {schedule.protocol}" if schedule.protocol else "any of its links.protocols"
        raise InputError(
            f"{chip.name} cannot run {schedule.algorithm or case.op} with {wanted}; "
            "leave out algorithm and protocol, or extend the chip's links"
        )
    return found


def with_plan(schedule: Schedule, plan: Plan) -> Schedule:
    """The schedule with the plan's choices."""
    return schedule.with_defaults(algorithm=plan.algorithm, protocol=plan.protocol_name)


def group_of(case: LinkCase, chip: Chip) -> Group:
    """How its ranks are spread over nodes."""
    links = chip.links
    if links is None:
        raise InputError(
            f"chip {chip.name} has no links; add a 'links' section to its file (see docs/reference/chips.md)"
        )
    if (case.ranks_per_node or 1) > links.ranks_per_node:
        raise InputError(
            f"ranks_per_node: a node of {chip.name} has {links.ranks_per_node} chips, not "
            f"{case.ranks_per_node}; lower it, or raise chip.links.ranks_per_node"
        )
    nodes = ceil_div(case.ranks, case.ranks_per_node or links.ranks_per_node)
    if nodes > 1 and links.between_nodes is None:
        raise InputError(
            f"ranks: {case.ranks} need {nodes} nodes of {chip.name}, which has no links.between_nodes; "
            f"add that, or use at most {links.ranks_per_node}"
        )
    if case.ranks % nodes:
        raise InputError(
            f"ranks: {case.ranks} do not spread evenly over {nodes} nodes; use a multiple of {nodes}"
        )
    return Group(nodes, case.ranks // nodes, links)


def _plans(op: str, size: float, group: Group, chip: Chip, schedule: Schedule) -> list[Plan]:
    links, found = group.links, []
    library = dict.fromkeys([*links.algorithms, "direct"] if op == "all_to_all" else links.algorithms)
    if op == "send":
        library = {"direct": None}
    for algorithm in [schedule.algorithm] if schedule.algorithm else library:
        for name in _protocols(op, size, group, algorithm, schedule):
            try:
                steps = _steps(algorithm, op, size, group, chip, name)
            except UnsuitedError as needs:
                if schedule.algorithm:
                    raise InputError(f"algorithm: {algorithm} {needs}; choose another") from None
                continue
            taken = tuple(step for step in steps if step.repeats)
            peers = 1 if op == "send" else max(1, group.local - 1)
            found.append(Plan(algorithm, name, links.protocols[name], taken, links, peers))
    return sorted(found, key=lambda plan: plan.estimate_ns(chip))


def _protocols(op: str, size: float, group: Group, algorithm: str, schedule: Schedule) -> list[str]:
    """Those that the library pairs with an algorithm. It does not overrule what the schedule states."""
    protocols = group.links.protocols
    paired = [name for name, protocol in protocols.items() if algorithm in protocol.algorithms]
    if schedule.protocol:
        return [schedule.protocol] if schedule.algorithm or schedule.protocol in paired else []

    def suits(protocol: Protocol) -> bool:
        if op in ("all_to_all", "send"):
            peer_bytes = size if op == "send" else size / group.ranks
            return protocol.for_all_to_all and peer_bytes <= (protocol.max_peer_bytes or size)
        return size <= (protocol.max_bytes or size)

    suited = [name for name, protocol in protocols.items() if suits(protocol)]
    return [name for name in suited if name in paired] or (suited if schedule.algorithm else [])


def _steps(algorithm: str, op: str, size: float, group: Group, chip: Chip, protocol: str) -> list[Round]:
    if op == "send":
        if algorithm != "direct":
            raise UnsuitedError("is not for send, which is always direct")
        return [group.to_partner(group.local if group.nodes > 1 else 0, size)]
    if algorithm in FLAT:
        return FLAT[algorithm](op, size, group)
    steps: list[Round] = []
    for tier in tiers(op, size, group):
        found = _plans(*tier, chip, Schedule(protocol=protocol))
        if not found:
            raise UnsuitedError(f"needs another of the chip's links.algorithms for its {tier[0]}")
        steps += found[0].steps
    return steps
