"""PyTorch programs. `torch_models.csv` has their device times on an H100 and an H200, in eager mode.

Each public function builds its model and inputs on the default device and returns the call to time.
With `train`, the call is a forward pass, a backward pass and a fused AdamW step.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
import transformers as hf
from torch import nn

BF16 = torch.bfloat16


def step(model, forward, train):
    model.to(BF16).train(bool(train))
    if not train:
        return torch.no_grad()(forward)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def call():
        optimiser.zero_grad()
        forward().float().square().mean().backward()
        optimiser.step()

    return call


def resnet50(batch, train=0):
    model = hf.ResNetModel(hf.ResNetConfig()).to(memory_format=torch.channels_last)
    images = torch.randn(batch, 3, 224, 224, dtype=BF16).to(memory_format=torch.channels_last)
    return step(model, lambda: model(images).pooler_output, train)


def vit(batch, train=0):
    model, images = (
        hf.ViTModel(hf.ViTConfig(), add_pooling_layer=False),
        torch.randn(batch, 3, 224, 224, dtype=BF16),
    )
    return step(model, lambda: model(images).last_hidden_state, train)


def bert(batch, length, train=0):
    model, ids = hf.BertModel(hf.BertConfig(), add_pooling_layer=False), torch.randint(30000, (batch, length))
    return step(model, lambda: model(ids).last_hidden_state, train)


def qwen3(batch, length, train=0, layers=4):
    """The widths of Qwen3-8B."""
    config = hf.Qwen3Config(
        hidden_size=4096,
        intermediate_size=12288,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        use_cache=False,
    )
    model, ids = hf.Qwen3ForCausalLM(config), torch.randint(150000, (batch, length))
    return step(
        model, lambda: model(ids, labels=ids).loss if train else model(ids, logits_to_keep=1).logits, train
    )


def _mlp(*widths):
    return nn.Sequential(*(part for a, b in pairwise(widths) for part in (nn.Linear(a, b), nn.ReLU())))


class _Dlrm(nn.Module):
    def __init__(self, tables=26, rows=200_000, width=128):
        super().__init__()
        self.tables = nn.ModuleList(nn.EmbeddingBag(rows, width, mode="sum") for _ in range(tables))
        self.bottom, self.top = (
            _mlp(16, 512, 256, width),
            _mlp(width + (tables + 1) ** 2, 1024, 1024, 512, 256, 8),
        )

    def forward(self, dense, ids):
        dense = self.bottom(dense)
        features = torch.stack([dense, *(table(bag) for table, bag in zip(self.tables, ids, strict=True))], 1)
        return self.top(torch.cat([dense, (features @ features.mT).flatten(1)], 1))


def dlrm(batch, train=0):
    model, dense, ids = _Dlrm(), torch.randn(batch, 16, dtype=BF16), torch.randint(200_000, (26, batch, 20))
    return step(model, lambda: model(dense, ids), train)


class _DitBlock(nn.Module):
    def __init__(self, width=1536, heads=24):
        super().__init__()
        self.heads, self.condition = heads, nn.Linear(width, 6 * width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width))

    def forward(self, x, c):
        shift, scale, gate, shift2, scale2, gate2 = self.condition(F.silu(c))[:, None].chunk(6, -1)
        q, k, v = (
            self.qkv(F.layer_norm(x, x.shape[-1:]) * (1 + scale) + shift)
            .unflatten(-1, (3, self.heads, -1))
            .permute(2, 0, 3, 1, 4)
        )
        x = x + gate * self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + gate2 * self.mlp(F.layer_norm(x, x.shape[-1:]) * (1 + scale2) + shift2)


def dit(batch, length, train=0):
    blocks = nn.ModuleList(_DitBlock() for _ in range(6))
    tokens, condition = torch.randn(batch, length, 1536, dtype=BF16), torch.randn(batch, 1536, dtype=BF16)

    def forward():
        x = tokens
        for block in blocks:
            x = block(x, condition)
        return x

    return step(blocks, forward, train)
