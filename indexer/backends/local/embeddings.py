"""Adds embeddings to a local index, as a new generation that shares all other files with the current one."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from filelock import FileLock

from indexer.arrays import BoolArray, IntArray, sort_unique_values
from indexer.backends.base import EMBEDDING_STEP, TextEncoder
from indexer.backends.embeddings import KeyedText, encode_missing_texts, list_keyed_texts
from indexer.backends.local.backend import LocalBackend
from indexer.backends.local.directory import IndexDirectory
from indexer.backends.local.generation import copy_with_embeddings
from indexer.index.corpus import Corpus
from indexer.ingest.summary import ModelInfo
from indexer.models import Content
from indexer.progress import Progress


class EmbeddingJournal:
    """A SQLite file of the embeddings that are computed but not yet in a generation, so that a killed run resumes."""

    def __init__(self, path: Path, dimensions: int) -> None:
        try:
            self._open(path, dimensions)
        except sqlite3.DatabaseError:
            # The journal is only a cache, so a corrupt one is discarded.
            self._connection.close()
            path.unlink()
            self._open(path, dimensions)

    def _open(self, path: Path, dimensions: int) -> None:
        self._connection = sqlite3.connect(path)
        self._connection.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, codes BLOB)")
        (integrity_result,) = self._connection.execute("PRAGMA integrity_check(1)").fetchone()
        if integrity_result != "ok":
            raise sqlite3.DatabaseError(f"{path} is corrupt")
        rows = self._connection.execute("SELECT key FROM vectors WHERE length(codes) = ?", (dimensions,))
        self.stored_keys = {int(key) for (key,) in rows}

    def add_embeddings(self, embeddings: dict[int, bytes]) -> None:
        """Commit the quantized `embeddings`, by key."""
        # Keys are stored as text, because SQLite's integers cannot hold an unsigned 64-bit value.
        rows = [(str(key), embedding) for key, embedding in embeddings.items()]
        with self._connection:
            self._connection.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)

    def get_embedding(self, key: int) -> bytes:
        """Return the quantized embedding for `key`, which must be in the journal."""
        (embedding,) = self._connection.execute("SELECT codes FROM vectors WHERE key = ?", (str(key),)).fetchone()
        return bytes(embedding)

    def close(self) -> None:
        """Close the database."""
        self._connection.close()


def add_embeddings(
    directory: IndexDirectory,
    get_backend: Callable[[], LocalBackend],
    model: ModelInfo,
    encode: TextEncoder,
    progress: Progress,
) -> None:
    """Publish a generation in which every section has an embedding from `model`.

    The writer's lock is held only while publishing, so builds can run meanwhile. If one replaces the generation, the
    loop repeats with the new generation from `get_backend`.
    """
    with FileLock(directory.path / "vectors.lock"):
        while True:
            backend = get_backend()
            if backend.summary.get_effective_model_name() != model.name:
                break
            missing_mask = _find_missing_sections(backend, model)
            doc_ids = sort_unique_values(backend.corpus.section_doc_ids[missing_mask])
            if not len(doc_ids):
                break
            with closing(EmbeddingJournal(directory.get_journal_path(model.digest), model.dimensions)) as journal:
                progress.start_step(EMBEDDING_STEP, int(backend.corpus.layout.page_section_counts[doc_ids].sum()))
                texts = _iter_section_texts(backend.corpus, doc_ids, missing_mask, progress)
                for embeddings in encode_missing_texts(texts, journal.stored_keys, encode):
                    journal.add_embeddings(embeddings)
                with directory.lock_for_writing(wait=True):
                    if directory.get_current_generation_path() == backend.generation_path:
                        with directory.create_generation() as path:
                            copy_with_embeddings(path, backend.generation_path, model, journal.get_embedding)
        directory.delete_journals()


def _find_missing_sections(backend: LocalBackend, model: ModelInfo) -> BoolArray:
    """Return a mask, of shape (section_count,), of the sections that have no embedding from `model`."""
    embeddings = backend.corpus.embeddings
    indexed_model = backend.summary.model
    if embeddings and indexed_model and indexed_model.digest == model.digest:
        return np.asarray(embeddings.scales == 0)
    return np.ones(len(backend.corpus.section_doc_ids), bool)


def _iter_section_texts(
    corpus: Corpus, doc_ids: IntArray, section_mask: BoolArray, progress: Progress
) -> Iterator[KeyedText]:
    """Yield the key and text of each section of the pages `doc_ids` for which `section_mask` is true."""
    for doc_id in doc_ids.tolist():
        content = Content(corpus.get_page(doc_id), corpus.get_page_sections(doc_id))
        for section_id, keyed_text in enumerate(list_keyed_texts(content), corpus.page_section_offsets[doc_id]):
            if section_mask[section_id]:
                yield keyed_text
            progress.advance()
