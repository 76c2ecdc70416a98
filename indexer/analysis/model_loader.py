"""Loading of an embedding model by name: from a directory, from the Hugging Face cache, or by download."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from indexer.analysis.encoder import POOLING_FILE, TOKENIZER_FILE, Encoder, require_runtime, select_onnx_file
from indexer.errors import ModelUnavailableError

_MODEL_INFO_TIMEOUT_SECONDS = 10
_MAX_ETAG_TIMEOUT_SECONDS = 86_400

# The models that failed to load. They are not retried, so a process without a network waits for only one timeout.
_unavailable_models: set[str] = set()


@lru_cache(maxsize=4)
def load_encoder(name: str, *, download: bool = False) -> Encoder:
    """Return the model `name`, which is a Hugging Face id or the absolute path of a directory.

    The network is used only if `download` is true and the model is not cached. Raise ModelUnavailableError on failure.
    """
    require_runtime()
    if Path(name).is_absolute():
        return Encoder(Path(name))
    import huggingface_hub as hub

    # Only some of a model's files are downloaded. Without `allow_patterns`, the hub considers its cache incomplete.
    with suppress(OSError, ValueError, ModelUnavailableError):
        return load_encoder(hub.snapshot_download(name, local_files_only=True, allow_patterns=[TOKENIZER_FILE]))
    if not download:
        raise ModelUnavailableError(f"the embedding model {name} is not in the Hugging Face cache")
    return _download_encoder(name)


def _download_encoder(name: str) -> Encoder:
    """Download the files that the model `name` needs into the Hugging Face cache, and load it."""
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # The hub logs every attempt, and the caller reports the outcome.
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    # A huge value, which users set to mean no limit, overflows the timer of the hub's HTTP library.
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _MAX_ETAG_TIMEOUT_SECONDS)
    try:
        files = hub.model_info(name, timeout=_MODEL_INFO_TIMEOUT_SECONDS).siblings or []
        weights_file = select_onnx_file([file.rfilename for file in files])
        if not weights_file:
            raise ModelUnavailableError(f"the embedding model {name} has no ONNX file")
        patterns = [f"{weights_file}*", TOKENIZER_FILE, POOLING_FILE]
        with disable_progress_bars():
            with suppress(ModelUnavailableError):
                return load_encoder(hub.snapshot_download(name, allow_patterns=patterns))
            # The hub does not verify a cached file, which a full disk may have truncated.
            return load_encoder(hub.snapshot_download(name, allow_patterns=patterns, force_download=True))
    except ModelUnavailableError:
        raise
    except Exception as error:  # The hub's client propagates the exceptions of its HTTP library.
        raise ModelUnavailableError(
            f"the embedding model {name} cannot be downloaded ({type(error).__name__})"
        ) from error


def fetch_encoder(name: str, warn: Callable[[str], object]) -> Encoder | None:
    """Return the model `name`, downloading it if necessary. On failure return None, and call `warn` the first time."""
    if name in _unavailable_models:
        return None
    try:
        return load_encoder(name, download=True)
    except ModelUnavailableError as error:
        _unavailable_models.add(name)
        warn(f"Continuing without embeddings: {error}.")
        return None
