"""PyTorch programs to which no constant is fitted. `torch_unfitted.csv` has their times on an H100 and an H200."""

import torch
import torch.nn.functional as F
import transformers as hf
from torch import nn
from torch_models import BF16, step


def _images(batch, side):
    return torch.randn(batch, 3, side, side, dtype=BF16)


def clip(batch, train=0):
    model, ids, images = hf.CLIPModel(hf.CLIPConfig()), torch.randint(49000, (batch, 77)), _images(batch, 224)
    return step(model, lambda: model(ids, images).logits_per_image, train)


def bart(batch, length, train=0):
    config = hf.BartConfig(encoder_layers=4, decoder_layers=4, use_cache=False)
    model, ids = hf.BartForConditionalGeneration(config), torch.randint(50000, (batch, length))
    return step(model, lambda: model(ids, decoder_input_ids=ids[:, : length // 2]).logits, train)


def segformer(batch, train=0):
    config = hf.SegformerConfig(hidden_sizes=[64, 128, 320, 512], num_labels=150)
    model, images = hf.SegformerForSemanticSegmentation(config), _images(batch, 512)
    return step(model, lambda: model(images).logits, train)


def regnet(batch, train=0):
    model, images = hf.RegNetModel(hf.RegNetConfig()), _images(batch, 224)
    return step(model, lambda: model(images).pooler_output, train)


def qwen(batch, length, train=0):
    config = hf.Qwen3Config(
        hidden_size=2048,
        intermediate_size=6144,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=8,
    )
    model, ids = hf.Qwen3ForCausalLM(config), torch.randint(150000, (batch, length))
    return step(model, lambda: model(ids, labels=ids, use_cache=False).loss, train)


def image_decoder(batch, train=0):
    """From a latent of 32 x 32 to an image of 256 x 256, as in a diffusion model's autoencoder."""
    layers = [nn.Conv2d(4, 512, 3, padding=1)]
    for inputs, outputs in ((512, 512), (512, 256), (256, 128)):
        layers += [nn.GroupNorm(32, inputs), nn.SiLU(), nn.Upsample(scale_factor=2)]
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1)]
    model = nn.Sequential(*layers, nn.SiLU(), nn.Conv2d(128, 3, 3, padding=1))
    latent = torch.randn(batch, 4, 32, 32, dtype=BF16)
    return step(model, lambda: model(latent), train)


class _NextItem(nn.Module):
    """A recommender that reads a user's history with a small transformer."""

    def __init__(self, items, width):
        super().__init__()
        self.items = nn.Embedding(items, width)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, 3, enable_nested_tensor=False)

    def forward(self, history, candidates):
        user = F.normalize(self.layers(self.items(history)).mean(1), dim=-1)
        return torch.einsum("bd,bcd->bc", user, self.items(candidates)).log_softmax(-1)


def next_item(batch, train=0):
    model = _NextItem(500_000, 256)
    history, candidates = torch.randint(500_000, (batch, 200)), torch.randint(500_000, (batch, 512))
    return step(model, lambda: model(history, candidates), train)
