"""Semantic search: the similarity between a query's embedding and those of a corpus's sections."""

from pathlib import Path
from typing import NamedTuple

from indexer.analysis import model_loader
from indexer.analysis.dictionary import is_dictionary_word
from indexer.analysis.encoder import Encoder
from indexer.arrays import FloatArray, IntArray
from indexer.errors import ModelUnavailableError
from indexer.index.embeddings import Embeddings
from indexer.ingest.summary import ModelInfo
from indexer.search.backend import RewrittenQuery

NEAREST_SECTION_COUNT = 300
MODEL_MISSING_NOTE = "The sentence model is not on this machine, so these results go by words alone."
RUNTIME_MISSING_NOTE = (
    "The sentence model needs onnxruntime, which is not installed, so these results go by words alone."
)


def load_index_encoder(model: ModelInfo) -> Encoder:
    """Load the `model` that an index was built with. It is never downloaded, since that would block a request.

    Raises ModelUnavailableError if it is missing or has changed.
    """
    location = model.directory if Path(model.directory).is_dir() else model.name
    encoder = model_loader.load_encoder(location)
    if encoder.digest != model.digest:
        raise ModelUnavailableError(f"the embedding model {model.name} has changed since the index was built")
    return encoder


class SemanticQuery(NamedTuple):
    """A query's embedding, with the section embeddings that it is compared to."""

    vector: FloatArray  # of shape (dimensions,)
    embeddings: Embeddings
    baseline_similarity: float  # the model's typical cosine between unrelated texts
    nearest_section_ids: IntArray  # sorted; at most NEAREST_SECTION_COUNT

    @classmethod
    def from_text(cls, text: str, encoder: Encoder, embeddings: Embeddings) -> "SemanticQuery":
        """Encode `text` and find its nearest sections, or take both from the cache of `embeddings`."""
        # The copy is needed because other threads append to the cache.
        for cached_text, vector, nearest_section_ids in tuple(embeddings.query_cache):
            if cached_text == text:
                return cls(vector, embeddings, encoder.baseline_similarity, nearest_section_ids)
        vector = encoder.encode(text)
        nearest_section_ids = embeddings.find_nearest_sections(vector, NEAREST_SECTION_COUNT)
        embeddings.query_cache.append((text, vector, nearest_section_ids))
        return cls(vector, embeddings, encoder.baseline_similarity, nearest_section_ids)

    def compute_similarities(self, section_ids: IntArray) -> FloatArray:
        """Return the similarity of each of `section_ids` to the query, from 0 for unrelated texts to 1."""
        cosines = self.embeddings.compute_cosines(section_ids, self.vector)
        return ((cosines - self.baseline_similarity) / (1 - self.baseline_similarity)).clip(0)

    def find_similar_sections(self, min_similarity: float) -> IntArray:
        """Return the sorted ids of the nearest sections that have at least `min_similarity`."""
        similarities = self.compute_similarities(self.nearest_section_ids)
        return self.nearest_section_ids[similarities >= min_similarity]


def can_add_semantic_candidates(rewritten: RewrittenQuery, language: str) -> bool:
    """Return whether semantic search may add candidates that have no query term.

    The query must have two or more terms, and no operator or symbol. A model finds nearest neighbors even for
    random strings, so the terms must also be dictionary words.
    """
    query = rewritten.query
    has_symbol = any(term.is_symbol for term in query.terms)
    if query.condition is not None or len(query.get_scoring_terms()) < 2 or has_symbol:
        return False
    if language != "en":
        # The dictionaries of other languages lack too many compounds and inflections.
        return bool(rewritten.scored_terms)
    return all(is_dictionary_word(word, language) for word in rewritten.unknown_words)
