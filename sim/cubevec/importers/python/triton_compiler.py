"""Triton's own compiler, run without a GPU, and what is read from its output."""

import hashlib
import linecache
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import getblock
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import platformdirs
import torch
import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

from cubevec.hardware.chip import Chip
from cubevec.hardware.prices import THREADS_A_WARP
from cubevec.ops.triton.case import KernelVariant, MachineCode, SourceLine

_ANY_TARGET = 90  # TTIR hardly depends on it, and this one has every type
_LIBRARY = str(Path(triton.__file__).parent)
_LOCATION = re.compile(r' loc\((?:[^()"]|"[^"]*"|\((?:[^()"]|"[^"]*"|\([^()]*\))*\))*\)')
_DEFINITION = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_BLOCKED = re.compile(r"(#\w+) = #ttg.blocked<\{sizePerThread = \[(.*?)\], threadsPerWarp = \[(.*?)\]")
_POINTERS = re.compile(
    r"(?:tt\.load|tt\.store|tt\.atomic_rmw|async_copy_global_to_local) .*!tt\.ptr<\w+>, (#\w+)>"
)
_GLOBAL_LOAD = re.compile(
    r"(?:tt\.load|async_copy_global_to_local|async_tma_copy_global_to_local|async_tma_gather) "
)


@contextmanager
def compiling_for(chip: Chip) -> Iterator[None]:
    """Inside, Triton takes this chip for its device. On one that is not NVIDIA's, it stops at TTIR."""
    warps = chip.vector_core.warps
    target = GPUTarget("cuda", warps.compute_capability if warps else _ANY_TARGET, THREADS_A_WARP)
    label = f"cubevec-{target.arch if warps else 'ttir'}"
    properties = {"multiprocessor_count": chip.cube_core.count, "warpSize": THREADS_A_WARP}
    properties |= {"max_shared_mem": most_shared_bytes(chip), "max_num_regs": 2**16}
    driver = SimpleNamespace(
        get_current_device=lambda: label,  # Triton keeps its compiled kernels by device
        get_current_stream=lambda _=None: 0,
        get_current_target=lambda: target,
        get_active_torch_device=lambda: torch.device("cuda", 0),
        get_device_interface=lambda: torch.cuda,
        get_benchmarker=lambda: None,
        utils=SimpleNamespace(get_device_properties=lambda _: properties),
    )
    knobs, drivers = triton.knobs, triton.runtime.driver
    outer = drivers._active
    drivers.set_active(driver)
    try:
        with knobs.runtime.scope(), knobs.cache.scope():
            knobs.runtime.add_stages_inspection_hook = _number_ops if warps else _stop_at_ttir
            knobs.cache.dir = str(platformdirs.user_cache_path("cubevec") / "triton" / label)
            yield
    finally:
        drivers.set_active(outer)


@contextmanager
def cache_for(function: Any) -> Iterator[None]:
    """A cache for each file. Triton's own key leaves out the path, though its output names it."""
    path = Path(function.fn.__code__.co_filename).resolve()
    with triton.knobs.cache.scope():
        triton.knobs.cache.dir += "/" + hashlib.blake2b(bytes(path), digest_size=8).hexdigest()
        yield


def most_shared_bytes(chip: Chip) -> int:
    """What one block may have."""
    core = chip.cube_core
    return core.capacity_bytes("staging") - (core.warps.reserved_shared_bytes if core.warps else 0)


def kernel_of(compiled: Any, constants: dict[str, Any]) -> KernelVariant:
    """All that the simulator needs of one of Triton's compiled kernels."""
    facts = compiled.metadata
    sources = _sources(facts.located_ttir)
    return KernelVariant(
        name=compiled.src.name,
        ir=_without_locations(facts.located_ttir),
        sources=sources,
        listing=_listing(set(sources.values())),
        constants=constants,
        warps=facts.num_warps,
        stages=facts.num_stages,
        machine=_machine_code(facts, compiled.asm["ttgir"]) if facts.sass else None,
    )


def _machine_code(facts: Any, ttgir: str) -> MachineCode:
    registers, spilled_bytes = facts.usage
    return MachineCode(
        facts.sass, registers, spilled_bytes, facts.shared, _loads_ahead(ttgir), dict(_lanes(ttgir))
    )


def _number_ops(_: Any, stages: dict[str, Any], *__: Any) -> None:
    """Give each TTIR op its own line number, so that every machine instruction names the op that it serves."""
    make_ttir, make_cubin = stages["ttir"], stages["cubin"]

    def numbered(module: Any, metadata: dict[str, Any]) -> Any:
        metadata["located_ttir"] = str(make_ttir(module, metadata))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "kernel.ttir")
            path.write_text(_without_locations(metadata["located_ttir"]), encoding="utf-8")
            parsed = ir.parse_mlir_module(str(path), module.context)
        parsed.context = module.context
        return parsed

    def disassembled(ptx: str, metadata: dict[str, Any]) -> Any:
        cubin = make_cubin(ptx, metadata)
        with tempfile.TemporaryDirectory() as folder:
            path, tools = Path(folder, "kernel.cubin"), triton.knobs.nvidia
            path.write_bytes(cubin)
            metadata["sass"] = _output_of(tools.nvdisasm.path, "-c", "-hex", "-g", path)
            usage = _output_of(tools.cuobjdump.path, "-res-usage", path)
        metadata["usage"] = [max(map(int, re.findall(rf"{key}:(\d+)", usage))) for key in ("REG", "STACK")]
        return cubin

    stages.update(ttir=numbered, cubin=disassembled)


def _stop_at_ttir(_: Any, stages: dict[str, Any], *__: Any) -> None:
    make_ttir = stages["ttir"]

    def finished(module: Any, metadata: dict[str, Any]) -> bytes:
        metadata.update(located_ttir=str(module), name="", sass="", shared=0)
        return b""

    stages.clear()
    stages.update(ttir=make_ttir, cubin=finished)


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def _without_locations(text: str) -> str:
    """Each op stays on its line."""
    return _LOCATION.sub("", _DEFINITION.sub("", text))


def _places(text: str) -> Iterator[tuple[int, str, list[tuple[str, int]]]]:
    """Each line of an IR that has a location: its number, its text, and its callers, the innermost first."""
    defined = dict(_DEFINITION.findall(text))

    def resolved(location: str) -> list[tuple[str, int]]:
        found = re.findall(r'(#loc\d*)|"([^"]*)":(\d+)', location)
        return [
            place
            for name, file, number in found
            for place in (resolved(defined[name]) if name else [(file, int(number))])
        ]

    for number, line in enumerate(text.split("\n"), 1):
        if not line.startswith("#loc") and (locations := _LOCATION.findall(line)):
            yield number, line, resolved(locations[-1])


def _sources(text: str) -> dict[int, SourceLine]:
    """A function of Triton's library counts for the line that calls it."""
    sources = {}
    for number, _, places in _places(text):
        if own := [place for place in places if not place[0].startswith(_LIBRARY)]:
            file, line = _unescaped(own[0][0]), own[0][1]
            sources[number] = SourceLine(file, line, linecache.getline(file, line).rstrip())
    return sources


def _unescaped(path: str) -> str:
    """MLIR writes each byte that is not plain ASCII in hexadecimal."""
    return re.sub(rb"\\([0-9A-F]{2})", lambda found: bytes.fromhex(found[1].decode()), path.encode()).decode()


def _listing(used: set[SourceLine]) -> tuple[SourceLine, ...]:
    listed: dict[SourceLine, None] = {}
    for file, number, _ in sorted(used):
        lines = linecache.getlines(file)
        starts = [at for at, text in enumerate(lines[:number]) if text.lstrip().startswith("def ")]
        if starts and (file, number, lines[number - 1].rstrip()) not in listed:
            body = enumerate(getblock(lines[starts[-1] :]), starts[-1] + 1)
            listed |= dict.fromkeys(SourceLine(file, at, text.rstrip()) for at, text in body)
    return tuple(sorted({*listed, *used}))


def _loads_ahead(ttgir: str) -> dict[int, int]:
    """A pipelined load has a copy before its loop for each step that it runs ahead."""
    copies = Counter(
        places[0][1] for _, line, places in _places(ttgir) if places and _GLOBAL_LOAD.search(line)
    )
    return {line: count - 1 for line, count in copies.items() if count > 1}


def _lanes(ttgir: str) -> Iterator[tuple[int, tuple[tuple[int, int], ...]]]:
    layouts = {name: (each, threads) for name, each, threads in _BLOCKED.findall(ttgir)}
    for _, line, places in _places(ttgir):
        if places and (found := _POINTERS.search(line)) and found[1] in layouts:
            apart, threads = (map(int, sizes.split(",")) for sizes in layouts[found[1]])
            yield places[0][1], tuple(zip(threads, apart, strict=True))
