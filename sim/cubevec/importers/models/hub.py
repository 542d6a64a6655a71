"""A model's config from the Hugging Face Hub. Only its small JSON files are fetched, never weights."""

from contextlib import suppress
from pathlib import Path

from cubevec.errors import InputError
from cubevec.importers.models.quantisation import SIDE_FILES


def fetch_config(repository: str) -> Path:
    """The cached config.json of `repository`, with any files that describe its quantisation beside it."""
    try:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError
    except ImportError:
        raise InputError(
            f"{repository}: no such file or folder; to fetch it from the Hugging Face Hub, "
            "run: pip install 'cubevec[hub]'"
        ) from None
    try:
        config = Path(hf_hub_download(repository, "config.json"))
        for name in SIDE_FILES:
            with suppress(EntryNotFoundError):
                hf_hub_download(repository, name)
    except Exception as error:  # the client's errors share no base class, and differ between its versions
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{repository}: no such file or folder, and the Hugging Face Hub did not give its config "
            f"({reason}); check the name, log in for a gated model, or pass a downloaded config.json"
        ) from None
    return config
