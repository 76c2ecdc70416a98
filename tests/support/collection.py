"""A test's source directory, its index and an application that searches it."""

import re
from functools import cached_property
from pathlib import Path

import zstandard

from app import create_app
from indexer import collection, embedding
from indexer.ingest.sources.records import RecordReader
from indexer.ingest.sources.source import Options
from indexer.progress import Progress
from tests.support.factories import make_json_lines, to_bytes


class Collection:
    """A source directory named `site` under `root`, an index at `location`, and a test client for that index."""

    def __init__(self, root, location=None):
        self.root = root
        self.source_directory = root / "site"
        self.location = location or str(root / "index")

    @property
    def index(self):
        """The index, freshly opened."""
        return collection.open_index(self.location, progress=Progress())

    @cached_property
    def client(self):
        """A Flask test client."""
        return create_app({"INDEX": self.location}).test_client()

    def write_files(self, files):
        """Write `files`, which maps relative paths to text or bytes, into the source directory."""
        for name, content in files.items():
            path = self.source_directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(to_bytes(content))

    def update(self, *sources, force=False, **options):
        """Index `sources`, or all known sources if none is given, and return the first one's `IngestStats`."""
        locations = [str(source) for source in sources]
        return collection.update_index(self.index, locations, Options(**options), force=force)[0]

    def add_embeddings(self):
        """Compute the index's missing embeddings, and return this collection."""
        embedding.embed_sections(self.index)
        return self

    def remove_source(self, source):
        """Remove `source` from the index."""
        collection.remove_source(self.index, str(source))

    def index_files(self, files, **options):
        """Write `files`, index the source directory, set `ingest_stats`, and return this collection."""
        self.write_files(files)
        self.ingest_stats = self.update(self.source_directory, **options)
        assert not self.ingest_stats.error_message
        return self

    def index_records(self, records, **options):
        """Index `records` as a JSON Lines file, and return this collection."""
        return self.index_files({"records.jsonl": make_json_lines(records)}, **options)

    def with_rules(self, rules):
        """Return a collection that searches the same index under `rules`, which is TOML."""
        rules_path = self.root / "rules.toml"
        rules_path.write_text(rules)
        collection_with_rules = Collection(self.root, self.location)
        collection_with_rules.client = create_app({"INDEX": self.location, "RULES": rules_path}).test_client()
        return collection_with_rules

    def get(self, path, status=200, **parameters):
        """Request `path`, assert that the HTTP status is `status`, and return the response."""
        response = self.client.get(path, query_string=parameters or None, buffered=True)
        assert response.status_code == status, response.text[:500]
        return response

    def search(self, query, **parameters):
        """Return the JSON of /api/search."""
        return self.get("/api/search", q=query, **parameters).json

    def search_hits(self, query, **parameters):
        """Return up to 1,000 hits in rank order, without clustering."""
        parameters = {"cluster": "none", "per_page": 1000} | parameters
        return self.search(query, **parameters)["hits"]

    def search_urls(self, query, **parameters):
        """Return the hits' URLs in rank order, relative to the source directory."""
        return [hit["url"].removeprefix("site/") for hit in self.search_hits(query, **parameters)]

    def has_text_on_disk(self, text):
        """Return whether any file of the index contains `text`, as it is or within a zstd frame."""
        files = [path for path in Path(self.location).rglob("*") if path.is_file()]
        return any(text.encode() in content for path in files for content in _iter_contents(path.read_bytes()))

    def explain_status(self, name):
        """Return what `microgoogle status NAME` says of a page or file."""
        return collection.explain_document_status(self.index, str(name))


def read_records(path):
    """Return an iterator over the records in the file at `path`, read with default options."""
    return iter(RecordReader(path, Options()))


def _iter_contents(data):
    """Yield `data`, then the decompressed content of each zstd frame in it."""
    yield data
    for match in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        try:
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[match.start() :])
        except zstandard.ZstdError:
            continue
