"""The names that checkpoints give to each linear, and the patterns that their skip lists select them with."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from typing import NamedTuple

from cubevec.importers.models.expressions import Expressions


class LinearName(NamedTuple):
    """Which linear of a model. `layer` is None for lm_head."""

    layer: int | None
    group: str
    name: str


_MLP_SPELLINGS = ("mlp", "feed_forward", "block_sparse_moe")


# Vision towers have an `mlp` and a `feed_forward` too, so each family is offered only its own spelling.
_OWN_SPELLINGS = {"llama4": ("feed_forward",)} | dict.fromkeys(
    ("mixtral", "minimax_m2"), ("block_sparse_moe", "mlp")
)
_RENAMINGS = {
    "nemotron_h": {r"^model(\.layers\.\d+)\.\w+": r"backbone\1.mixer"},
    "gemma4": {r"mlp\.shared_experts?\.": "mlp.", r"mlp\.(experts|router)": r"\1"},
}


def _in_mlp(*paths: str) -> tuple[str, ...]:
    return tuple(f"{mlp}.{path}" for mlp in _MLP_SPELLINGS for path in paths)


def _in_attention(*paths: str) -> tuple[str, ...]:
    return tuple(f"self_attn.{path}" for path in paths)


def _in_shared(*paths: str) -> tuple[str, ...]:
    return _in_mlp(*(f"{shared}.{path}" for shared in ("shared_expert", "shared_experts") for path in paths))


# For each linear, the modules that are fused into it, each with all its spellings. Expert 0 stands for all.
_PARTS: dict[tuple[str, str], list[tuple[str, ...]]] = {
    ("attention", "qkv"): [_in_attention(f"{part}_proj", "qkv_proj") for part in "qkv"],
    ("attention", "o"): [_in_attention("o_proj")],
    ("attention", "q_a"): [_in_attention("q_a_proj", "fused_qkv_a_proj")],
    ("attention", "q_b"): [_in_attention("q_b_proj")],
    ("attention", "q"): [_in_attention("q_proj")],
    ("attention", "kv_a"): [_in_attention("kv_a_proj_with_mqa", "fused_qkv_a_proj")],
    ("attention", "kv_b"): [_in_attention("kv_b_proj")],
    ("attention", "o_a"): [_in_attention("o_a_proj")],
    ("recurrence", "inputs"): [tuple(f"linear_attn.in_proj{end}" for end in ("", "_qkv", "_qkvz"))],
    ("recurrence", "o"): [("linear_attn.out_proj",)],
    ("router", "decays"): [("linear_attn.in_proj_a", "linear_attn.in_proj_ba")],
    ("router", "compressor"): [_in_attention("compressor.kv_proj")],
    ("router", "index_compressor"): [_in_attention("compressor.indexer.kv_proj")],
    **{("router", name): [()] for name in ("stream_mix", "layer_inputs", "draft_input")},
    ("mlp", "up"): [_in_mlp("up_proj")],
    ("mlp", "to_latent"): [_in_mlp("fc1_latent_proj")],
    ("mlp", "from_latent"): [_in_mlp("fc2_latent_proj")],
    ("shared_experts", "up"): [_in_shared("up_proj")],
    ("experts", "up"): [_in_mlp("experts.0.up_proj", "experts.up_proj")],
    ("indexer", "index_q"): [_in_attention("indexer.wq_b")],
    ("indexer", "index_k"): [_in_attention("indexer.wk")],
    ("router", "index_weights"): [_in_attention("indexer.weights_proj")],
    ("router", "router"): [_in_mlp("gate", "router")],
    ("router", "shared_gate"): [_in_mlp("shared_expert_gate")],
    ("mlp", "gate_up"): [_in_mlp(f"{part}_proj", "gate_up_proj") for part in ("gate", "up")],
    ("mlp", "down"): [_in_mlp("down_proj")],
    ("shared_experts", "gate_up"): [_in_shared(f"{part}_proj", "gate_up_proj") for part in ("gate", "up")],
    ("shared_experts", "down"): [_in_shared("down_proj")],
    ("experts", "gate_up"): [
        _in_mlp("experts.0.gate_proj", "experts.0.w1", "experts.gate_up_proj"),
        _in_mlp("experts.0.up_proj", "experts.0.w3", "experts.gate_up_proj"),
    ],
    ("experts", "down"): [_in_mlp("experts.0.down_proj", "experts.0.w2", "experts.down_proj")],
}
LINEARS = (*_PARTS, ("lm_head", "lm_head"))
"""Every (group, name) that a linear can have."""


def module_names(place: LinearName, architecture: str) -> list[tuple[str, ...]]:
    """For each module that is fused into the linear, the full names that a checkpoint may give it."""
    if place.layer is None:
        return [("lm_head",)]
    own = ("self_attn", "linear_attn", *_OWN_SPELLINGS.get(architecture, ("mlp",)))
    renamings = _RENAMINGS.get(architecture, {})

    def renamed(name: str) -> str:
        for old, new in renamings.items():
            name = re.sub(old, new, name)
        return name

    return [
        tuple(renamed(f"model.layers.{place.layer}.{path}") for path in paths if path.startswith(own))
        for paths in _PARTS[place.group, place.name]
    ]


def plain_name(name: str) -> str:
    """A module's name as a text-only checkpoint has it."""
    name = name.removesuffix(".weight").strip(".")
    name = name.replace("model.language_model.", "model.").removeprefix("language_model.")
    return "model." + name if name.startswith("layers.") else name


def nested_names(names: Iterable[str]) -> list[str]:
    """The names, and those that a checkpoint with a vision tower gives the same module."""
    return [
        nested
        for name in names
        for nested in (name, f"language_model.{name}", name.replace("model.", "model.language_model.", 1))
    ]


class Patterns:
    """Selects modules by whole parts of their names, so that `mlp.gate` does not catch `mlp.gate_proj`.

    A pattern is a run of parts, in which `*` is any text; or `re:` and a regular expression.
    """

    def __init__(self, patterns: Sequence[str], where: str) -> None:
        plain = [plain_name(pattern) for pattern in patterns if not pattern.startswith("re:")]
        self._runs = {name for name in plain if "*" not in name}
        self._globs = [re.compile(translate(f"*.{name}.*")) for name in plain if "*" in name]
        expressions = (pattern.removeprefix("re:") for pattern in patterns if pattern.startswith("re:"))
        self._expressions = Expressions(expressions, where)

    def select(self, names: Sequence[str]) -> bool:
        """Whether a pattern selects the module that goes by any of `names`."""
        return (
            any(map(self._selects, names)) or self._expressions.first_match(nested_names(names)) is not None
        )

    def _selects(self, name: str) -> bool:
        parts = name.split(".")
        runs = (".".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end))
        return not self._runs.isdisjoint(runs) or any(glob.match(f".{name}.") for glob in self._globs)
