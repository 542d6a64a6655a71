"""Which of the keys that no reader asked for may change a size.

Configs carry dozens of keys that do not, so a key's name and the type of its value decide.
"""

import re
from collections.abc import Iterator

from cubevec.importers.models.json_file import JsonObject

_HARMLESS = (
    # bookkeeping
    r"^_|version|^unsloth|^(auto_map|id2label|label2id|num_labels|seed|name|model_name|pretraining_tp|[et]p_size)$",
    r"_token_(ids?|index)$|^(is_decoder|ignore_index|task_specific_params)$",
    r"^output_(attentions|hidden_states|router_logits|scores)$|^(use_bfloat16|chunk_size_feed_forward)$",
    # sampling and training
    r"^(top_[kp]|temperature|num_beams|num_beam_groups|num_return_sequences|max_new_tokens)$",
    r"(^|_)(max|min|seq|sequence|context)_(length|len)$",
    r"(^|_)(penalty|dropout|pdrop|loss|init|noise)(_|$)|ngram_size$|suppress_tokens$|^bad_words",
    # arithmetic that takes no weights
    r"^rope_|^rotary_|rotary_factor$|max_position|_(eps|epsilon|act|alpha|limit|scale|scaling|scaling_factor)$",
    r"^(attn_temperature_tuning|dual_chunk_attention_config|_?attn_implementation|use_flash_attn)$",
    # which experts a token picks, not how many
    r"^(n_group|topk_group|topk_method|norm_topk_prob)$",
    # what is not the text decoder
    r"(^|_)(vision|visual|image|video|audio|media|mm|multimodal|projector|spatial|nextn|mtp)(_|$)|^projection_",
    # how a quantiser was run
    r"^(batch_size|block_name_to_quantize|cache_block_outputs|module_name_preceding_first_block)$",
    r"^(pack_dtype|modules_to_fuse|static_groups|act_group_aware)$",
)
_IS_HARMLESS = re.compile("|".join(_HARMLESS))
_NAMES_A_SIZE = re.compile(
    r"size|dim|width|rank|ratio(?!n)|factor|mult|expand|layer|block|head|expert|moe|mlp|ffn|mla|attn|attention|"
    r"kv_|window|vocab|embed|hidden|bias|gate|glu|norm|shar|tie|lora|hybrid|mamba|ssm|conv|"
    r"bits|dtype|group|modules|spars|quant_|extra_config|transform_config"
)


def unknown_key_warnings(section: JsonObject, any_count: bool = True) -> Iterator[str]:
    """At most one warning. With `any_count`, a whole number is suspect under any name."""
    suspects = []
    for key, value in section.values.items():
        is_off = not value and not (
            value is False and "gated" in key
        )  # an MLP is gated unless told otherwise
        if is_off or key in section.known or _IS_HARMLESS.search(key):
            continue
        is_count = type(value[0] if isinstance(value, list) else value) is int
        if _NAMES_A_SIZE.search(key.lower()) or (any_count and is_count):
            suspects.append(repr(key))
    if suspects:
        them = "it" if len(suspects) == 1 else "them"
        yield (
            f"{section.where}: cubevec does not know {', '.join(suspects)} for this kind of model, and ignores "
            f"{them}. That may change a size, so check total_params and weight_bytes against the checkpoint."
        )
