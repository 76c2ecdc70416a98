"""Embeddings on OpenSearch. Each page's document stores those of its sections, for rescoring it as a candidate."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from indexer.arrays import HashArray
from indexer.backends.base import EMBEDDING_STEP, TextEncoder
from indexer.backends.embeddings import encode_missing_texts, list_keyed_texts
from indexer.backends.opensearch.client import Json, OpenSearchClient
from indexer.backends.opensearch.encoding import pack_field, unpack_field
from indexer.index.embeddings import Embeddings
from indexer.ingest.summary import ModelInfo
from indexer.models import Content
from indexer.progress import Progress
from indexer.workers import batch_by_cost

_SECTIONS_PER_WRITE = 300
_PAGES_PER_READ = 100


class PageEmbeddings(NamedTuple):
    """The contents of a document's "vectors" field."""

    model_digest: str
    vectors: dict[int, bytes]  # quantized, by the key of each section's text


class _PendingPage(NamedTuple):
    page_id: str
    texts: dict[int, str]  # of its sections, by key
    stored_vectors: dict[int, bytes]  # those that its document already has, by key


def load_embeddings(keys: HashArray, documents: Sequence[Json], model: ModelInfo) -> Embeddings:
    """Return the embeddings in `documents` for `keys`, of shape (section_count,). A missing one is a zero vector."""
    vectors_by_key: dict[int, bytes] = {}
    for document in documents:
        vectors_by_key.update(_read_vectors(document, model))
    zero_vector = bytes(model.dimensions)
    data = b"".join([vectors_by_key.get(key, zero_vector) for key in keys.tolist()])
    return Embeddings.from_quantized(keys, np.frombuffer(data, np.int8).reshape(-1, model.dimensions))


def add_embeddings(client: OpenSearchClient, model: ModelInfo, encode: TextEncoder, progress: Progress) -> None:
    """Give every section an embedding from `model`.

    A page that was sent again still has its earlier embeddings, so only its changed sections are encoded.
    """
    query = {"bool": {"must_not": {"term": {"encoded_by": model.digest}}}}
    client.refresh_index(client.index_name)
    page_count = client.request("POST", f"/{client.index_name}/_count", {"query": query})["count"]
    progress.start_step(EMBEDDING_STEP, page_count)

    pages = _iter_pending_pages(client, query, model)
    for batch in batch_by_cost(pages, lambda page: len(page.texts), _SECTIONS_PER_WRITE):
        vectors: dict[int, bytes] = {}
        for page in batch:
            vectors.update(page.stored_vectors)
        keyed_texts = chain.from_iterable(page.texts.items() for page in batch)
        for new_vectors in encode_missing_texts(keyed_texts, set(vectors), encode):
            vectors.update(new_vectors)
        # Failures are ignored: an update fails if another host has deleted the page, which then needs no embeddings.
        client.send_bulk(_build_update_action(client.index_name, page, vectors, model) for page in batch)
        progress.advance(len(batch))
    client.refresh_index(client.index_name)


def _read_vectors(document: Json, model: ModelInfo) -> dict[int, bytes]:
    """Return the quantized vectors in `document` by key, or none if they are from a model other than `model`."""
    if not document.get("vectors"):
        return {}
    embeddings = unpack_field(document["vectors"], PageEmbeddings)
    return embeddings.vectors if embeddings.model_digest == model.digest else {}


def _iter_pending_pages(client: OpenSearchClient, query: Json, model: ModelInfo) -> Iterator[_PendingPage]:
    for hit in client.scan_index(client.index_name, query, "id", ["text", "vectors"], _PAGES_PER_READ):
        document = hit["_source"]
        texts = dict(list_keyed_texts(unpack_field(document["text"], Content)))
        yield _PendingPage(hit["_id"], texts, _read_vectors(document, model))


def _build_update_action(index_name: str, page: _PendingPage, vectors: dict[int, bytes], model: ModelInfo) -> Json:
    embeddings = PageEmbeddings(model.digest, {key: vectors[key] for key in page.texts})
    fields = {"vectors": pack_field(embeddings), "encoded_by": model.digest}
    return {"_op_type": "update", "_index": index_name, "_id": page.page_id, "doc": fields}
