"""The benchmarks' input data, and the indexes, texts and queries that are derived from it."""

import json
import random
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, run_command
from indexer.analysis.stopwords import get_stop_words
from indexer.collection import open_index
from indexer.ingest.summary import DEFAULT_MODEL

# A small site, a medium one, a large one, and one that was not used in tuning for speed.
LATENCY_SITES = ("postgresql", "linux", "rust", "cppreference")
MIN_QUERY_WORD_LENGTH = 4


@dataclass(frozen=True)
class Workspace:
    """The directories of one run. Indexes and texts in `work_directory` are cached between runs."""

    sites_directory: Path
    data_directory: Path
    work_directory: Path

    @contextmanager
    def create_temporary_directory(self):
        """Yield a new directory within `work_directory`, and delete it afterwards."""
        with tempfile.TemporaryDirectory(dir=self.work_directory) as directory:
            yield Path(directory)

    def build_index(self, name, source=None, *, with_embeddings=False):
        """Index `source`, by default the site `name`, unless that is already done. Return the index's path."""
        lexical_index = self.work_directory / "indexes" / name
        index_path = self.work_directory / "indexes-with-embeddings" / name if with_embeddings else lexical_index
        if not index_path.exists():
            if with_embeddings and lexical_index.exists():
                shutil.copytree(lexical_index, index_path)
            model = DEFAULT_MODEL if with_embeddings else "none"
            source = source or self.sites_directory / name
            run_command([*MICROGOOGLE_COMMAND, "index", source, "--index", index_path, "--model", model])
        return index_path

    def open_backend(self, site):
        """Return a backend over the index of `site`, without embeddings."""
        return open_index(str(self.build_index(site))).get_backend()

    def read_pages(self, site):
        """Return the `url`, `title` and `text` that we index for each page, so that the peers get the same input."""
        path = self.work_directory / f"{site}.texts.jsonl"
        if not path.exists():
            corpus = self.open_backend(site).corpus
            with path.open("w") as file:
                for doc_id in range(corpus.page_count):
                    page = corpus.get_page(doc_id)
                    record = {"url": page.url, "title": page.short_title, "text": get_page_text(corpus, doc_id)}
                    print(json.dumps(record), file=file)
        return read_json_lines(path)

    def sample_queries(self, site, query_count=60, min_document_frequency=150, seed=0):
        """Return seeded queries from the text of `site`: half of one word, and half of two adjacent words."""
        backend = self.open_backend(site)
        words = backend.term_dictionary.find_by_prefix("")
        document_frequencies = dict(zip(words, backend.term_dictionary.document_frequencies.tolist(), strict=True))

        def is_query_word(word):
            if not word.isalpha() or len(word) < MIN_QUERY_WORD_LENGTH or word in get_stop_words("en"):
                return False
            return document_frequencies.get(word, 0) >= min_document_frequency

        rng = random.Random(seed)
        queries = []
        while len(queries) < query_count:
            page_words = get_page_text(backend.corpus, rng.randrange(backend.corpus.page_count)).lower().split()
            start = rng.randrange(max(len(page_words), 1))
            word_count = 1 + len(queries) % 2
            query_words = page_words[start : start + word_count]
            query = " ".join(query_words)
            if query and query not in queries and all(map(is_query_word, query_words)):
                queries.append(query)
        return queries


def get_page_text(corpus, doc_id):
    """Return the text of all of a page's sections."""
    return "".join(section.text for section in corpus.get_page_sections(doc_id)).rstrip()


def read_json_lines(path):
    """Return the records in a JSON Lines file."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def measure_size_mb(path):
    """Return the size of a file, or of all files in a directory, in MB."""
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6
