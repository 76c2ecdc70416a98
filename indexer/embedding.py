"""Embedding of an index's sections. It runs after a build is published, so it does not delay lexical search."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from indexer.analysis import model_loader
from indexer.analysis.encoder import Encoder
from indexer.backends.base import Index
from indexer.index.embeddings import quantize_vectors
from indexer.ingest.summary import NO_MODEL, ModelInfo
from indexer.workers import batch_by_cost, get_cpu_count

# The number of texts. Each batch is saved when it is complete, so an interrupted run loses at most one.
BATCH_SIZE_PER_CPU = 50


def embed_sections(index: Index) -> None:
    """Add the missing embeddings to `index`. If its model is unavailable, warn and leave the index lexical only."""
    summary = index.get_summary()
    model_name = summary.get_effective_model_name()
    if model_name == NO_MODEL or not summary.page_count:
        return
    encoder = model_loader.fetch_encoder(model_name, index.progress.show_message)
    if encoder is None:
        return
    model = ModelInfo(model_name, str(encoder.directory), encoder.digest, encoder.dimensions)
    index.add_embeddings(model, partial(encode_texts, encoder))


def encode_texts(encoder: Encoder, keyed_texts: Iterable[tuple[int, str]]) -> Iterator[dict[int, bytes]]:
    """Encode `(key, text)` pairs on all CPUs, and yield each batch as a dict of quantized embeddings by key."""
    cpu_count = get_cpu_count()
    with ThreadPoolExecutor(cpu_count) as executor:
        for batch in batch_by_cost(keyed_texts, lambda _: 1, BATCH_SIZE_PER_CPU * cpu_count):
            keys = [key for key, _ in batch]
            embeddings = executor.map(encoder.encode, [text for _, text in batch])
            yield {key: quantize_vectors(embedding).tobytes() for key, embedding in zip(keys, embeddings, strict=True)}
