"""An index's summary metadata, the choice of its embedding model, and the hash that detects a changed store.

The encoded field names of these structs are part of the released index formats.
"""

import re
from pathlib import Path

import msgspec
from msgspec import Struct
from xxhash import xxh3_64

from indexer.errors import InvalidRequestError
from indexer.ingest.readers import PARSER_VERSION
from indexer.ingest.sources.source import Source
from indexer.ingest.store.entries import Store

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"  # supports only English
NO_MODEL = "none"
_HUB_MODEL_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class SourceSummary(Struct, rename={"page_count": "pages", "skipped_counts": "skipped"}):
    """How many documents of one source are indexed, and how many were skipped."""

    source: Source
    page_count: int
    skipped_counts: dict[str, int]  # by `Problem.summary`


class ModelInfo(Struct, frozen=True, rename={"directory": "folder"}):
    """The identity of an embedding model."""

    name: str  # a Hugging Face Hub id, or a directory
    directory: str  # its location when the index was built
    digest: str  # the hash of its files
    dimensions: int


class Summary(Struct, rename={"built_at": "built", "page_count": "pages", "link_count": "links", "size_bytes": "size"}):
    """The metadata of one build of an index."""

    built_at: float
    language: str  # the collection's main language
    page_count: int
    link_count: int
    sources: list[SourceSummary]
    site_names: list[str]
    size_bytes: int = 0
    other_languages: list[str] = []
    model: ModelInfo | None = None  # the model whose embeddings the index has
    fields: list[str] = []  # the fields of all pages, spelled as in a query
    facets: list[str] = []  # the fields that are offered as filters

    def get_configured_model_name(self) -> str | None:
        """Return the --model option of the first source that has one, or None."""
        for source_summary in self.sources:
            if model_name := source_summary.source.options.model:
                return model_name
        return None

    def get_effective_model_name(self) -> str:
        """Return the name of the model that the index should use, or NO_MODEL."""
        return select_model_name(self.language, self.get_configured_model_name())

    def inherit_model(self, previous: "Summary") -> None:
        """Take the model of `previous` if it is still the effective one, so that its embeddings are reused."""
        if previous.model and previous.model.name == self.get_effective_model_name():
            self.model = previous.model


def select_model_name(language: str, configured_name: str | None) -> str:
    """Return `configured_name` if it is set, and otherwise the default model for `language`, or NO_MODEL."""
    if configured_name:
        return configured_name
    return DEFAULT_MODEL if language == "en" else NO_MODEL


def normalize_model_name(name: str | None) -> str | None:
    """Return a user's model `name` in its stored form, in which a directory is an absolute path.

    Raise InvalidRequestError unless it is empty, NO_MODEL, an existing directory or a hub id.
    """
    if not name:
        return None
    if name.lower() == NO_MODEL:
        return NO_MODEL
    directory = Path(name).expanduser()
    if directory.is_dir():
        return str(directory.resolve())
    if not _HUB_MODEL_ID.fullmatch(name):
        raise InvalidRequestError(f"model must be a directory, a hub id such as {DEFAULT_MODEL}, or none")
    return name


def compute_store_hash(store: Store, index_format: int) -> str:
    """Return a hash of everything that a build depends on. The index needs a rebuild when the hash changes."""
    hasher = xxh3_64(f"{index_format} {PARSER_VERSION}".encode())
    for source in store.list_sources():
        hasher.update(msgspec.json.encode((source.label, source.options)))
        for entry in store.iter_entries(source.label):
            state = (entry.key, entry.digest, entry.address, entry.media_type, entry.robots, entry.problem)
            hasher.update(msgspec.json.encode((state, entry.modified, entry.provenance)))
    return hasher.hexdigest()
