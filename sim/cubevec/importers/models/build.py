"""Sizes, a checkpoint's quantisation and a user's overrides, put together as a Model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cubevec.graph.model.description import Draft, Layer, LayerInputs, Model
from cubevec.graph.model.parts import Linear
from cubevec.importers.models.build_parts import PartBuilder
from cubevec.importers.models.modules import LinearName, module_names
from cubevec.importers.models.overrides import Overrides
from cubevec.importers.models.precision import UNQUANTISED, Precision, Quantisation
from cubevec.importers.models.shape import ModelShape
from cubevec.number_formats.catalog import FORMATS


def build_model(shape: ModelShape, quantisation: Quantisation, overrides: Sequence[Overrides]) -> Model:
    """Later `overrides` outrank earlier ones, and all outrank the checkpoint."""
    return _Builder(shape, quantisation, overrides).model()


class _Builder:
    def __init__(self, shape: ModelShape, quantisation: Quantisation, overrides: Sequence[Overrides]) -> None:
        self.shape = shape
        self.hidden = shape.hidden
        self.quantisation = quantisation
        self.overrides = overrides
        self.places: list[LinearName] = []
        self.notes: list[str] = []
        chosen = {key: value for each in overrides for key, value in each.whole_model.items()}
        self.dtype = chosen.get("dtype", shape.dtype)
        self.kv_dtype = (chosen.get("kv_dtype") or quantisation.kv_dtype or self.dtype).for_activations()
        self.value_dtype = (
            None if "kv_dtype" in chosen or shape.latent_attention else quantisation.value_dtype
        )
        if self.value_dtype:
            self.notes.append(
                f"the cache holds {self.kv_dtype.name} keys and {self.value_dtype.name} values; "
                f"its size counts that, but attention is timed as if both were {self.kv_dtype.name}"
            )
        self.head_rows = shape.draft_vocab or shape.vocab
        self.tied_embeddings = shape.tied_embeddings and self.head_rows == shape.vocab
        if shape.draft_vocab:
            self.notes.append(
                f"this is a draft model, whose lm_head has {shape.draft_vocab:,} rows; the weights with "
                "which it reads the target model's hidden states (EAGLE's fc and wider qkv) are left out"
            )
        if self.dtype == FORMATS["fp32"] and "dtype" not in chosen:
            self.notes.append("the checkpoint's dtype is fp32; engines usually serve it with dtype=bf16")

    def model(self) -> Model:
        shape = self.shape
        layers = tuple(map(self._layer, range(shape.layers)))
        layer_inputs, draft = self._layer_inputs(), self._draft()
        lm_head = self._linear(None, "lm_head", "lm_head", self.head_rows, self.hidden)
        idle = [target for each in self.overrides for target in each.idle_targets(self.places)]
        self.notes += [f"this model has no '{target}', so that override changes nothing" for target in idle]
        return Model(
            name=shape.name,
            architecture=shape.architecture,
            hidden=self.hidden,
            vocab=shape.vocab,
            layers=layers,
            lm_head=lm_head,
            tied_embeddings=self.tied_embeddings,
            dtype=self.dtype,
            kv_dtype=self.kv_dtype,
            max_positions=shape.max_positions,
            value_dtype=self.value_dtype,
            position_params=(shape.max_positions or 0) * self.hidden if shape.learned_positions else 0,
            norm_bias=shape.norm_bias,
            streams=shape.streams,
            layer_inputs=layer_inputs,
            draft=draft,
            notes=tuple(dict.fromkeys(self.notes)),
            warnings=self.quantisation.warnings,
        )

    def _stored_precision(self, place: LinearName) -> Precision:
        is_embedding = place.group == "lm_head" and self.tied_embeddings
        if is_embedding or place.group in self.quantisation.spared_groups:
            return UNQUANTISED
        parts = [
            self.quantisation.precision_of(names) for names in module_names(place, self.shape.architecture)
        ]
        if len(set(parts)) > 1:
            self.notes.append(
                f"the parts of {place.group}.{place.name} differ in format; all take the widest"
            )
        return max(parts, key=lambda part: (part.w_dtype or self.dtype).bits)

    def _linear(
        self, layer: int | None, group: str, name: str, n: int, k: int, bias: bool = False, count: int = 1
    ) -> Linear:
        place = LinearName(layer and min(layer, self.shape.layers - 1), group, name)
        self.places.append(place)
        precision = self._stored_precision(place)
        for overrides in self.overrides:
            precision = overrides.apply(place, precision)
        w_dtype, a_dtype = precision.w_dtype or self.dtype, precision.a_dtype or self.dtype
        return Linear(group, name, n, k, w_dtype, a_dtype, bias, count)

    def _layer(self, index: int) -> Layer:
        shape, linear = self.shape, partial(self._linear, index)
        builder = PartBuilder(linear, self.hidden, min(index, shape.layers - 1), shape.mlp_bias)
        parts = tuple(map(builder.part, shape.parts_of(index)))
        if shape.norm_bias:
            parts = tuple(replace(part, vector_params=part.vector_params + self.hidden) for part in parts)
        if (streams := shape.streams) == 1:
            return Layer(parts)
        return Layer(
            parts, linear("router", "stream_mix", (2 + streams) * streams, streams * self.hidden, True)
        )

    def _layer_inputs(self) -> LayerInputs | None:
        if (inputs := self.shape.layer_inputs) is None:
            return None
        projection = self._linear(0, "router", "layer_inputs", self.shape.layers * inputs.width, self.hidden)
        return LayerInputs(inputs.vocab, projection)

    def _draft(self) -> Draft | None:
        """It is stored as the last layer is. Its notes would only puzzle someone who does not draft."""
        if not self.shape.draft_layers:
            return None
        notes, index = list(self.notes), self.shape.layers
        projection = self._linear(index, "router", "draft_input", self.hidden, 2 * self.hidden)
        draft = Draft(projection, self._layer(index), self.shape.draft_layers)
        self.notes = notes
        return draft
