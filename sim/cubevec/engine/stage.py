"""The machine as a stage begins. Its launches' arrays are laid end to end, and their numbers moved to match."""

from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any

import numpy as np

from cubevec.engine import state
from cubevec.engine.state import Machine
from cubevec.program import format as fmt

_NEIGHBOURHOOD_BITS = 62
_GOLDEN_RATIO = 0.618034

_Offsets = Counter[str]
"""How long each of the Machine's arrays is before this launch's part."""


def stage_machine(lasting: dict[str, Any], program: fmt.Program, stage: range, start_ps: int) -> Machine:
    """`lasting` is the state of the chip, which the stage goes on from."""
    shared, pipes, first = lasting["shared"], lasting["pipes"], program.launches[stage[0]]
    for counter in state.TRAFFIC_COUNTERS:
        shared[counter] = 0
    delays_ps = np.min([_pipe_delays(program, program.launches[number]) for number in stage], axis=0)
    delays_ps = np.where(np.isfinite(delays_ps), delays_ps, first.group_start_ps[0]).astype(np.int64)
    pipes["spent_ps"] = pipes["busy_ps"] = 0
    pipes["spent_ps"][:, fmt.LAUNCH], pipes["free"] = delays_ps, start_ps + delays_ps

    parts: dict[str, list[fmt.Records]] = defaultdict(list)
    offsets: _Offsets = Counter()
    for number in stage:
        launch = program.launches[number]
        own = _state(launch, offsets, start_ps, shared[0]) | _tables(launch, offsets, alone=len(stage) == 1)
        own["launches"]["number"] = number
        if launch.follows != fmt.NOTHING:
            parts["launches"][launch.follows - stage[0]]["follower"] = offsets["launches"]
        for name, array in own.items():
            parts[name].append(array)
        offsets.update({name: len(array) for name, array in own.items()}, rings=len(launch.rings))
    joined = {name: np.concatenate(arrays) if len(stage) > 1 else arrays[0] for name, arrays in parts.items()}
    return Machine(**joined, **lasting)


def _pipe_delays(program: fmt.Program, launch: fmt.Launch) -> fmt.Records:
    """How long each pipe waits for its core to start; for ever, where the launch does not use that core."""
    groups = _groups_of_pipes(program.pipes, launch.kinds) - launch.first_group
    used = (groups >= 0) & (groups < launch.groups)
    return np.where(used, launch.group_start_ps[groups * used], np.inf)


@lru_cache(maxsize=32)
def _groups_of_pipes(pipes: tuple[fmt.Pipe, ...], kinds: tuple[str, ...]) -> fmt.Integers:
    cores = Counter(kinds)
    return np.array([pipe.core // cores[pipe.kind] if pipe.kind in cores else -1 for pipe in pipes])


def _tables(launch: fmt.Launch, offsets: _Offsets, alone: bool) -> dict[str, fmt.Records]:
    """What a run only reads."""
    code, expressions, terms = launch.code, launch.expressions, launch.terms
    if not alone:
        code, expressions, terms = code.copy(), expressions.copy(), terms.copy()
        terms["table"][terms["table"] != fmt.NOTHING] += offsets["lookups"]
        code["ordered"][code["opcode"] == fmt.WORK] = 1  # another launch may hold the same pipe
        code["target"][np.isin(code["opcode"], (fmt.LOOP, fmt.REPEAT, fmt.JUMP))] += offsets["code"]
        code["target"][code["opcode"] == fmt.LOOK_UP] += offsets["lookups"]
        code["ring"][code["ring"] != fmt.NOTHING] += offsets["rings"]
        for field, array in (
            ("row", "expressions"),
            ("col", "expressions"),
            ("first_hop", "hops"),
            ("end_hop", "hops"),
        ):
            code[field] += offsets[array]
        for field in ("first_term", "end_term"):
            expressions[field] += offsets["terms"]
    return {
        "code": code,
        "hops": launch.hops,
        "expressions": expressions,
        "terms": terms,
        "lookups": launch.lookups,
        "entries": launch.entries.ravel() + offsets["code"],
        "block_bodies": launch.block_bodies,
        "block_fields": launch.block_fields.ravel(),
    }


def _state(launch: fmt.Launch, offsets: _Offsets, start_ps: int, shared: state.Row) -> dict[str, fmt.Records]:
    """What a run changes."""
    streams, semaphores = _streams(launch, offsets, start_ps, shared), _semaphores(launch, offsets)
    blocks, bins = len(launch.block_bodies), int(shared["bins"])
    row = np.zeros(1, state.LAUNCH)
    row["follower"], row["start"], row["first_group"] = fmt.NOTHING, start_ps, launch.first_group
    row["first_stream"], row["end_stream"] = offsets["streams"], offsets["streams"] + len(streams)
    row["first_block"] = row["next_block"] = offsets["block_bodies"]
    row["end_block"], row["first_instruction"] = offsets["block_bodies"] + blocks, offsets["code"]
    row["first_field"], row["block_fields"] = offsets["block_fields"], len(launch.field_names)
    row["roles"], row["running"] = len(launch.stream_names), len(streams)
    row["barrier_streams"] = launch.barrier_streams
    first_blocks, following_block = _static_lists(launch, offsets["block_bodies"])
    return {
        "launches": row,
        "following_block": following_block,
        "worker_blocks": first_blocks,
        "streams": streams,
        "semaphores": semaphores,
        "tokens": np.zeros(semaphores["slots"].sum(), state.TOKEN),
        "code_ps": np.zeros(len(launch.code), np.int64),
        "block_spans": np.zeros(blocks if bins else 0, state.BLOCK_SPAN),
        "occupancy_bins": np.zeros(len(launch.rings) * bins, state.OCCUPANCY_BIN),
    }


def _streams(launch: fmt.Launch, offsets: _Offsets, start_ps: int, shared: state.Row) -> fmt.Records:
    streams = np.zeros(launch.workers * len(launch.stream_names), state.STREAM)
    worker, role = np.divmod(np.arange(len(streams)), len(launch.stream_names))
    group = worker % launch.groups
    streams["number"], streams["launch"] = np.arange(len(streams)) + offsets["streams"], offsets["launches"]
    streams["worker"], streams["group"] = worker + offsets["worker_blocks"], group + launch.first_group
    streams["status"] = state.RUNNING if launch.follows == fmt.NOTHING else state.NOT_LAUNCHED
    first_cores = streams["group"] * len(launch.kinds)
    streams["neighbourhood"] = 1 << (first_cores // shared["neighbour_cores"] % _NEIGHBOURHOOD_BITS)
    # Golden-ratio steps spread pairs of cores, which share a port, evenly over the distances.
    streams["distance_ps"] = first_cores // 2 * _GOLDEN_RATIO % 1 * shared["latency_spread_ps"]
    streams["pc"] = np.array(launch.stream_starts)[role] + offsets["code"]
    streams["first_entry"], streams["block"] = role + offsets["entries"], fmt.NOTHING
    streams["first_semaphore"] = worker * len(launch.semaphores) + offsets["semaphores"]
    streams["registers"][:, fmt.WORKER_REGISTER] = worker
    streams["path"][:, fmt.BY_LAUNCH] = launch.group_start_ps[group]
    streams["clock"] = start_ps + launch.group_start_ps[group]
    streams["cause"] = streams["earlier_cause"] = streams["worked_as"] = fmt.LAUNCH
    return streams


def _semaphores(launch: fmt.Launch, offsets: _Offsets) -> fmt.Records:
    declared = np.tile(launch.semaphores, launch.workers)
    workers = np.repeat(np.arange(launch.workers), len(launch.semaphores))
    semaphores = np.zeros(len(declared), state.SEMAPHORE)
    semaphores["slots"], semaphores["waiting"] = declared["slots"], declared["credits"]
    semaphores["first_token"] = np.cumsum(declared["slots"]) - declared["slots"] + offsets["tokens"]
    semaphores["consumer"] = workers * len(launch.stream_names) + declared["consumer"] + offsets["streams"]
    return semaphores


def _static_lists(launch: fmt.Launch, first_block: int) -> tuple[fmt.Integers, fmt.Integers]:
    """Each worker's first block, and the block that follows each on its worker."""
    first = np.full(launch.workers, fmt.NOTHING, np.int64)
    following = np.full(len(launch.block_bodies), fmt.NOTHING, np.int64)
    if launch.block_workers is not None:
        by_worker = np.argsort(launch.block_workers, kind="stable")
        workers = launch.block_workers[by_worker]
        starts = np.diff(workers, prepend=-1) > 0
        first[workers[starts]] = by_worker[starts] + first_block
        following[by_worker[:-1]] = np.where(starts[1:], fmt.NOTHING, by_worker[1:] + first_block)
    return first, following
