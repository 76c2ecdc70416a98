"""Whoosh is the source of every count."""

import pytest
from whoosh import index

from indexer.backends.local.generation import iter_whoosh_term_counts
from indexer.backends.local.manifest import compute_checksum, read_manifest, write_manifest
from indexer.index.corpus import Corpus
from indexer.index.segment import Segment
from tests.support.collection import Collection

TEXTS = {"a": "apple apple apple pear", "b": "apple pear plum", "c": "plum fig"}


@pytest.fixture
def edited_collection(collection):
    """A collection in whose Whoosh index the page `a` has been deleted, with Whoosh's own writer."""
    assert collection.index_records(TEXTS).search_urls("apple") == ["a", "b"]
    with index.open_dir(collection.index.load_current_generation()[0] / "whoosh").writer() as writer:
        writer.merge = False
        writer.delete_by_term("url", "a")
    return collection


def test_ranking_uses_counts_from_whoosh_index(edited_collection):
    generation, manifest = recompute_manifest(edited_collection)
    for name, counts in iter_whoosh_term_counts(generation, manifest):
        counts.save(generation / "segments" / name / "term_counts")
    Corpus.write(generation, [[Segment.load(generation / "segments" / name)] for name in manifest.segments])
    write_manifest(*recompute_manifest(edited_collection))
    reopened = Collection(edited_collection.root)
    (hit,) = reopened.search_hits("apple", rank="cosine")
    # Only `b` has apple and pear now: ln 4 / sqrt(2 (ln 4)² + (ln 2.5)²).
    assert hit["url"] == "b"
    assert hit["score"] == pytest.approx(0.6406, abs=1e-4)


def test_check_detects_counts_that_differ_from_whoosh(edited_collection):
    write_manifest(*recompute_manifest(edited_collection))
    assert edited_collection.index.check() == ["the ranker's counts do not agree with the Whoosh index"]


def recompute_manifest(collection):
    generation = collection.index.directory.get_current_generation_path()
    manifest = read_manifest(generation)
    manifest.files = {
        name: compute_checksum(generation / name) for name in manifest.files if (generation / name).exists()
    }
    return generation, manifest
