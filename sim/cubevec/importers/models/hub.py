"""A model's config from the Hugging Face Hub. Only its small JSON files are fetched, never weights."""

from http import HTTPStatus
from pathlib import Path

from cubevec.errors import InputError
from cubevec.importers.models.quantisation import SIDE_FILES


def fetch_config(repository: str) -> Path:
    """The cached config.json of `repository`, with any files that describe its quantisation beside it."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError(
            f"{repository}: no such file or folder; to fetch it from the Hugging Face Hub, "
            "run: pip install 'cubevec[hub]'"
        ) from None
    try:
        config = Path(hf_hub_download(repository, "config.json"))
    except Exception as error:  # the client's errors share no base class, and differ between its versions
        raise InputError(
            f"{repository}: no such file or folder, and the Hugging Face Hub did not give its config "
            f"({_reason(error)}); check the name, log in for a gated model, or pass a downloaded config.json"
        ) from None
    for name in SIDE_FILES:
        try:
            hf_hub_download(repository, name)
        except Exception as error:
            if not _is_absent(repository, name, error):
                raise InputError(
                    f"{repository}: could not fetch {name} from the Hugging Face Hub ({_reason(error)}), "
                    "and the model's quantisation may depend on it; try again, or pass the model's folder"
                ) from None
    return config


def _is_absent(repository: str, name: str, error: Exception) -> bool:
    """Whether the hub has said, now or on an earlier visit, that the repository has no such file."""
    from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    answer = getattr(error.__cause__, "response", None)
    if answer is not None and answer.status_code == HTTPStatus.NOT_FOUND:
        return True  # a mirror may say no more than that
    if isinstance(error, LocalEntryNotFoundError):  # the hub was not reached
        return try_to_load_from_cache(repository, name) is _CACHED_NO_EXIST
    return isinstance(error, EntryNotFoundError)


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
