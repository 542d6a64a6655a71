"""More PyTorch programs, as in `torch_models.py`. `torch_others.csv` has their device times on an H100."""

import torch
import torch.nn.functional as F
import transformers as hf
from torch import nn
from torch_models import BF16, step


def _images(batch, side=224):
    return torch.randn(batch, 3, side, side, dtype=BF16)


def gpt2(batch, length, train=0):
    model, ids = hf.GPT2LMHeadModel(hf.GPT2Config(use_cache=False)), torch.randint(50000, (batch, length))
    return step(model, lambda: model(ids, labels=ids).loss, train)


def t5(batch, length, train=0):
    model, ids = hf.T5Model(hf.T5Config(use_cache=False)), torch.randint(30000, (batch, length))
    return step(model, lambda: model(ids, decoder_input_ids=ids[:, : length // 4]).last_hidden_state, train)


def whisper(batch, train=0):
    config = hf.WhisperConfig(d_model=768, encoder_layers=6, encoder_attention_heads=12, encoder_ffn_dim=3072)
    model, sound = hf.WhisperModel(config).encoder, torch.randn(batch, 80, 3000, dtype=BF16)
    return step(model, lambda: model(sound).last_hidden_state, train)


def wav2vec2(batch, samples, train=0):
    model = hf.Wav2Vec2Model(hf.Wav2Vec2Config(num_hidden_layers=6, layerdrop=0.0, mask_time_prob=0.0))
    sound = torch.randn(batch, samples, dtype=BF16)
    return step(model, lambda: model(sound).last_hidden_state, train)


def convnext(batch, train=0):
    model = hf.ConvNextModel(hf.ConvNextConfig()).to(memory_format=torch.channels_last)
    images = _images(batch).to(memory_format=torch.channels_last)
    return step(model, lambda: model(images).pooler_output, train)


def mobilenet(batch, train=0, channels_last=0):
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model = hf.MobileNetV2Model(hf.MobileNetV2Config(tf_padding=False)).to(memory_format=layout)
    images = _images(batch).to(memory_format=layout)
    return step(model, lambda: model(images).pooler_output, train)


def swin(batch, train=0):
    model, images = hf.SwinModel(hf.SwinConfig()), _images(batch)
    return step(model, lambda: model(images).pooler_output, train)


def mixtral(batch, length, train=0):
    config = hf.MixtralConfig(
        hidden_size=2048, intermediate_size=2048, num_hidden_layers=2, num_local_experts=16
    )
    model, ids = hf.MixtralModel(config), torch.randint(30000, (batch, length))
    return step(model, lambda: model(ids, use_cache=False).last_hidden_state, train)


def llama_decode(batch, length):
    """One token after a cache of `length`, which each call builds anew from the same tensors."""
    config = hf.LlamaConfig(intermediate_size=14336, num_hidden_layers=4, num_key_value_heads=8)
    model, ids = hf.LlamaForCausalLM(config), torch.randint(30000, (batch, 1))
    cached = [[torch.randn(batch, 8, length, 128, dtype=BF16) for _ in "kv"] for _ in range(4)]
    return step(model, lambda: model(ids, past_key_values=hf.DynamicCache(cached)).logits.argmax(-1), 0)


def _stage(inputs, outputs):
    halves = (
        (nn.Conv2d(n, outputs, 3, padding=1), nn.GroupNorm(32, outputs), nn.SiLU()) for n in (inputs, outputs)
    )
    return nn.Sequential(*(part for half in halves for part in half))


class _Unet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([_stage(3, 64), _stage(64, 128), _stage(128, 256), _stage(256, 512)])
        self.widen = nn.ModuleList(
            [nn.ConvTranspose2d(512, 256, 2, 2), nn.ConvTranspose2d(256, 128, 4, 2, 1)]
        )
        self.up = nn.ModuleList([_stage(512, 256), _stage(256, 128), _stage(192, 64)])

    def forward(self, x):
        skipped = []
        for stage in self.down[:-1]:
            skipped.append(stage(x))
            x = F.max_pool2d(skipped[-1], 2)
        x = self.down[-1](x)
        for widen, stage in zip(
            [*self.widen, nn.Upsample(scale_factor=2, mode="bilinear")], self.up, strict=True
        ):
            x = stage(torch.cat([widen(x), skipped.pop()], 1))
        return x


def unet(batch, side, train=0):
    model, images = _Unet(), _images(batch, side)
    return step(model, lambda: model(images), train)


def mixed_precision_resnet(batch):
    """FP32 weights under autocast, channels first, with clipping and SGD."""
    config = hf.ResNetConfig(
        depths=[2, 2, 2, 2], layer_type="basic", hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model, images = hf.ResNetForImageClassification(config).cuda().train(), _images(batch).float()
    labels, optimiser = torch.randint(1000, (batch,)), torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def call():
        optimiser.zero_grad()
        with torch.autocast("cuda", BF16):
            loss = F.cross_entropy(model(images).logits, labels)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    return call
