"""Sentence embeddings, computed locally by an ONNX model."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from xxhash import xxh3_64

from indexer.arrays import FloatArray
from indexer.errors import MissingRuntimeError, ModelUnavailableError

# The usual paths of the weights in an exported model, in order of preference.
ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"
POOLING_FILE = "1_Pooling/config.json"
MAX_INPUT_TOKENS = 256

_ONNX_LOG_LEVEL_FATAL = 4
_MAX_ERROR_DETAIL_LENGTH = 200  # characters
# The sample from which `Encoder.baseline_similarity` is estimated.
_UNRELATED_TEXTS = (
    "a bowl of onion soup",
    "income tax deadline",
    "the orbit of Jupiter",
    "how to tune a violin",
    "rugby scores",
)


def select_onnx_file(relative_paths: Sequence[str]) -> str | None:
    """Return the preferred weights file among a model's `relative_paths`, or None if it has no ONNX file."""
    for path in ONNX_FILES:
        if path in relative_paths:
            return path
    return min((path for path in relative_paths if path.endswith(".onnx")), default=None)


def require_runtime() -> None:
    """Raise MissingRuntimeError unless onnxruntime is installed."""
    if find_spec("onnxruntime") is None:
        raise MissingRuntimeError


class Encoder:
    """A loaded embedding model.

    Attributes:
        directory: The directory of the model's files.
        dimensions: The length of an embedding.
        baseline_similarity: The median cosine similarity of unrelated texts. It is high for some models, so
            similarities are measured relative to it.
    """

    def __init__(self, directory: Path) -> None:
        """Load the model in `directory`. Raise ModelUnavailableError if it is incomplete or cannot be run."""
        # onnxruntime sends telemetry unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        require_runtime()
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnx_paths = [*directory.glob("*.onnx"), *directory.glob("onnx/*.onnx")]
        weights_file = select_onnx_file([path.relative_to(directory).as_posix() for path in onnx_paths])
        if not weights_file or not (directory / TOKENIZER_FILE).is_file():
            raise ModelUnavailableError(f"{directory} must contain an ONNX embedding model and its {TOKENIZER_FILE}")
        self.directory = directory
        self._weights_path = directory / weights_file
        self._tokenizer_path = directory / TOKENIZER_FILE

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ONNX_LOG_LEVEL_FATAL
        try:
            self._session = onnxruntime.InferenceSession(self._weights_path, options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(self._tokenizer_path)
            tokenizer.padding = None
            tokenizer.truncation = Truncation(max_length=MAX_INPUT_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._uses_cls_pooling = _is_cls_pooling_configured(directory)
            self._input_names = [node.name for node in self._session.get_inputs()]
            output_names = [node.name for node in self._session.get_outputs()]
            self._output_name = "sentence_embedding" if "sentence_embedding" in output_names else output_names[0]
            unrelated_embeddings = np.array([self.encode(text) for text in _UNRELATED_TEXTS])
        except Exception as error:  # The exceptions of onnxruntime have no common base class.
            detail = str(error)[:_MAX_ERROR_DETAIL_LENGTH]
            raise ModelUnavailableError(f"the model in {directory} cannot be run: {detail}") from error

        self.dimensions = unrelated_embeddings.shape[1]
        similarities = unrelated_embeddings @ unrelated_embeddings.T
        pair_indices = np.triu_indices(len(similarities), 1)
        self.baseline_similarity = float(np.median(similarities[pair_indices]))

    @cached_property
    def digest(self) -> str:
        """A hash of the weights and the tokenizer, which identifies the model."""
        hasher = xxh3_64()
        hasher.update(self._weights_path.read_bytes())
        hasher.update(self._tokenizer_path.read_bytes())
        return hasher.hexdigest()

    def encode(self, text: str) -> FloatArray:
        """Return the embedding of `text` at unit length, of shape (dimensions,).

        Texts are not batched, because in a quantized model each text of a batch affects the others' embeddings.
        """
        token_ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        available_inputs = {
            "input_ids": token_ids,
            "attention_mask": np.ones_like(token_ids),
            "token_type_ids": np.zeros_like(token_ids),
        }
        inputs = {name: available_inputs[name] for name in self._input_names}
        embedding = self._session.run([self._output_name], inputs)[0][0]
        if embedding.ndim == 2:  # (token_count, dimensions)
            embedding = embedding[0] if self._uses_cls_pooling else embedding.mean(axis=0)
        return np.asarray(embedding / np.linalg.norm(embedding), np.float32)


def _is_cls_pooling_configured(directory: Path) -> bool:
    """Return whether the model in `directory` represents a text by its first token, instead of by mean pooling."""
    pooling_path = directory / POOLING_FILE
    if not pooling_path.is_file():
        return False
    return bool(json.loads(pooling_path.read_bytes()).get("pooling_mode_cls_token"))
