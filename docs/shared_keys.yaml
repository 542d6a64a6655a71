# The meanings of keys that many records have. A field's own docstring takes their place in the reference.
format_version: The version of the file's format.
schema_version: The version of the JSON's format.
name: Its name.
title: What it is, in a few words.
description: Free text about it.
chip: The chip's name.
model: The model's name.
m: The rows, which are usually tokens.
n: The columns of the result.
k: The length of the sums, which is the width of A.
a_dtype: The number format of the input.
w_dtype: The number format of the weights.
out_dtype: The number format of the result.
state_dtype: The number format of the state.
w_layout: How the weights lie in memory. `nz` is Ascend's layout of fractals.
layout: Whether the channels are the last axis in memory or come before the spatial ones.
batch: How many sequences or images there are.
heads: The heads of the queries.
kv_heads: The heads of the keys and values.
head_dim: The width of a query and of a key.
v_head_dim: The width of a value.
q_len: The new tokens of each sequence.
kv_len: The tokens of each sequence, the new ones included.
input_len: The tokens of a prompt.
output_len: The tokens of an answer.
seq_len: The tokens of a sequence.
vocab: The rows of the embedding table.
width: The width between its two linears.
gated: A third linear gates the activation, as in SwiGLU.
bias: Its linears have biases.
q_lora_rank: The width to which the queries are first projected, if they are.
window: A query sees only this many tokens, ending with its own.
experts: How many routed experts there are.
top_k: How many experts, or keys, each token picks.
routing: How tokens draw their experts.
skew: Of a `zipf` routing. The expert of rank r is drawn in proportion to r ** -skew.
seed: It fixes what is drawn at random.
expert_exchange: How tokens reach experts on other chips, by a collective or in a mode of a DeepEP-style library.
power: With `sustained`, the clock falls until the chip keeps to its power limit.
ranks: The chips that take part.
chips: How many chips there are in all.
tp: Chips that split every weight.
dp: Groups of chips that split the batch.
ep: Chips that split the experts.
pp: Stages of the pipeline, which split the layers.
vp: A chip's virtual stages.
cp: Chips that split each sequence.
concurrency: How many clients each wait for an answer.
where: Conditions that pick the points.
time_us: Its time.
total_us: The time of all its calls.
count: How many there are.
time_range_us: Where the real time lies nine times in ten, or null if nothing measured is near.
tflops: Its useful arithmetic a second, in TFLOP/s.
bound: The resource that takes most of its critical path.
critical_path_us: Its time, by the resource that it waits for.
verdict: The answer in a sentence.
validation: How far answers of this kind have been checked against real chips.
warnings: What may make the answer wrong or useless.
notes: What was assumed.
schedule: Every schedule key that its kernel used.
case: The settings that repeat it.
simulated_ops: How many distinct ops were simulated.
weight_bytes: The weights on one chip.
predicted_us: The simulated time.
line: Its line in the file.
