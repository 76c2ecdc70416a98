"""Finds and encodes the section texts that have no embedding yet. Each kind of index stores the results itself."""

from collections.abc import Iterable, Iterator

from indexer.analysis.embedding_inputs import build_embedding_inputs
from indexer.arrays import hash_texts
from indexer.backends.base import TextEncoder
from indexer.models import Content

KeyedText = tuple[int, str]  # a text's hash, which identifies its embedding, and the text


def list_keyed_texts(content: Content) -> list[KeyedText]:
    """Return the key and the text to encode for each section of `content`, in order."""
    texts = list(build_embedding_inputs(content))
    return list(zip(hash_texts(texts).tolist(), texts, strict=True))


def encode_missing_texts(
    keyed_texts: Iterable[KeyedText], encoded_keys: set[int], encode: TextEncoder
) -> Iterator[dict[int, bytes]]:
    """Encode each of `keyed_texts` whose key is not in `encoded_keys`, and yield batches of embeddings by key.

    Each key is added to `encoded_keys`, so a text that occurs several times is encoded once.
    """

    def iter_missing_texts() -> Iterator[KeyedText]:
        for key, text in keyed_texts:
            if key not in encoded_keys:
                encoded_keys.add(key)
                yield key, text

    return encode(iter_missing_texts())
