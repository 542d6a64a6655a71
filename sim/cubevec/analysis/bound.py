"""What bounds a stage: its critical path, less what more HBM bandwidth could not save; and each bound's cure."""

from collections.abc import Mapping

from cubevec.analysis.pipes import PipeGroups
from cubevec.engine.results import StageRun
from cubevec.program import format as fmt

_ON_THE_WAY = ("latency", "port", "l2")
_WORTH_SAVING = 0.15
_RESOURCE_OF_ROLE = {"cube": "cube", "vector": "vector", "move": "on_chip", "scalar": "sync", "link": "link"}

CURES = {
    "launch": "Starting kernels takes much of the time, so fuse this with its neighbours or give it more work.",
    "sync": "Barriers and flags take much of the time, so use fewer and deeper steps: a larger tile_k.",
    "cube": "Only less arithmetic helps: a narrower number format, less padding, or blocks that fill every core.",
    "vector": "Give the vector unit less to do: a cheaper dequant chain, or a format that the cube takes as it is.",
    "on_chip": "Copies inside the core set the pace, so use larger or squarer tiles, which need fewer.",
    "port": "A core cannot move bytes any faster, so use larger tiles, longer rows or more cores.",
    "latency": "Too few bytes are in flight to cover the latency, so use more stages, a deeper tile_k or more blocks.",
    "l2": "The cores read the same data from L2 too often, so use larger tiles.",
    "hbm": "Move fewer bytes through HBM, with a narrower format or an order that reuses more, or get more bandwidth.",
    "repeated_misses": (
        "Cores ask for the same lines while those are still on their way from HBM, so set shuffle_k, "
        "which starts each core at another part of K."
    ),
    "link": "Send fewer bytes between the chips, or overlap the sending with arithmetic.",
}


def critical_path_ps(run: StageRun, pipes: PipeGroups) -> dict[str, int]:
    """By resource. The engine books to HBM only what a transfer would not have taken anyway."""
    path = dict(zip(fmt.RESOURCES, run.path_ps.tolist(), strict=True))
    working_ps, hbm_busy_ps = run.end_ps - run.start_ps - path["launch"], run.traffic["hbm_busy_ps"]
    busiest, work_ps = _busiest_beside_hbm(run, pipes)
    hbm_ps = min(path["hbm"], max(0, working_ps - work_ps))
    path[busiest] += path["hbm"] - hbm_ps  # with more bandwidth, that would only take HBM's place
    waits_ps = sum(path[name] for name in _ON_THE_WAY)
    hidden_ps = waits_ps - max(0, working_ps - hbm_busy_ps)
    if hidden_ps > 0 and hbm_ps >= _WORTH_SAVING * (run.end_ps - run.start_ps):
        for name in _ON_THE_WAY:  # HBM is busy all through these, so shortening them would save nothing
            moved_ps = path[name] * hidden_ps // waits_ps
            path[name] -= moved_ps
            hbm_ps += moved_ps
    repeated_ps = hbm_ps * run.traffic["hbm_repeat_ps"] // max(1, hbm_busy_ps)
    return path | {"hbm": hbm_ps - repeated_ps, "repeated_misses": repeated_ps}


def bound_of(path: Mapping[str, float]) -> str:
    """The resource with the largest part."""
    return max(path, key=path.__getitem__)


def _busiest_beside_hbm(run: StageRun, pipes: PipeGroups) -> tuple[str, int]:
    """A resource, and the time that its work would take however fast HBM was."""
    own_ps = run.spent_ps[:, [fmt.USEFUL, fmt.PADDING, fmt.OVERHEAD]].sum(axis=1).clip(max=run.busy_ps)
    pipe = int(own_ps.argmax())
    if run.traffic["l2_busy_ps"] > own_ps[pipe]:
        return "l2", run.traffic["l2_busy_ps"]
    return _RESOURCE_OF_ROLE.get(pipes.roles[pipe], "port"), int(own_ps[pipe])
