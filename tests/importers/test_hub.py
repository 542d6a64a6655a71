"""Models by their hub name. The client's download is replaced, so nothing reaches the network."""

import json
from types import SimpleNamespace

import pytest

from cubevec.errors import InputError
from cubevec.importers.models import load_model

hub = pytest.importorskip("huggingface_hub")
errors = pytest.importorskip("huggingface_hub.errors")

FILES = {
    "config.json": {
        "model_type": "llama",
        "hidden_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "vocab_size": 1000,
        "intermediate_size": 512,
    },
    "hf_quant_config.json": {"quantization": {"quant_algo": "NVFP4"}},
}


@pytest.fixture
def failures(tmp_path, monkeypatch):
    """What a file's download raises, by its name."""
    raised = {}

    def download(repository, name):
        if name in raised:
            raise raised[name]
        if repository != "owner/tiny" or name not in FILES:
            raise errors.EntryNotFoundError("absent")
        (tmp_path / name).write_text(json.dumps(FILES[name]))
        return tmp_path / name

    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda repository, name: None)
    return raised


def weights(model):
    return model.layers[0].mlp.down.w_dtype.name


def test_a_hub_name_fetches_the_config_and_its_quantisation(failures):
    assert weights(load_model("owner/tiny")) == "nvfp4"
    with pytest.raises(InputError, match="absent"):
        load_model("owner/other")


@pytest.mark.parametrize("name", ["hf_quant_config.json", "quantize_config.json"])
@pytest.mark.parametrize("error", [errors.LocalEntryNotFoundError("no route"), TimeoutError("no route")])
def test_a_file_that_could_not_be_fetched_is_not_taken_to_be_absent(failures, name, error):
    failures[name] = error
    with pytest.raises(InputError, match=f"could not fetch {name}.*no route"):
        load_model("owner/tiny")


def test_offline_a_file_that_is_known_to_be_absent_is_not_needed(failures, monkeypatch):
    failures["hf_quant_config.json"] = errors.LocalEntryNotFoundError("offline")
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda repository, name: hub._CACHED_NO_EXIST)
    assert weights(load_model("owner/tiny")) == "bf16"


def test_a_mirrors_plain_404_means_that_the_file_is_absent(failures):
    failures["hf_quant_config.json"] = error = errors.LocalEntryNotFoundError("no metadata")
    error.__cause__ = OSError()
    error.__cause__.response = SimpleNamespace(status_code=404)
    assert weights(load_model("owner/tiny")) == "bf16"
    error.__cause__.response.status_code = 503
    with pytest.raises(InputError, match="could not fetch"):
        load_model("owner/tiny")
