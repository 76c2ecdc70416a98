"""Splitting a segment into serialized pages, and merging any subset of them."""

import random

from indexer.analysis.analyzer import get_analyzer
from indexer.index.analyzed_pages import AnalyzedPage, merge_pages, split_segment
from indexer.index.corpus import build_segment
from indexer.models import Content, Page, Section

WORDS = "the kernel locks Wi-Fi pg_dump readFile 25,000 内存管理 Häuser of a queue <> GPUs".split()


def make_random_content(rng, doc_id):
    def make_text(max_word_count):
        return " ".join(rng.choices(WORDS, k=rng.randint(0, max_word_count)))

    sections = []
    for section_index in range(rng.randint(1, 4)):
        heading = make_text(3)
        text = f"{heading}\n{make_text(300)}\n"
        sections.append(Section(text, [heading], f"s{section_index}", [(0, 20)] * rng.randint(0, 1)))
    page = Page(f"site/{doc_id}", "", make_text(4), "", "html", language=rng.choice(["", "de"]), date="2019")
    return Content(
        page, sections, [make_text(2), f"link{doc_id}"], rng.random(), make_text(2), fragment_inlink_counts={"s1": 2}
    )


def list_token_hashes(segment):
    return segment.token_positions.term_hashes[segment.token_positions.term_ids].tolist()


def test_merged_pages_equal_segment_built_from_their_text():
    rng = random.Random(0)
    analyzer = get_analyzer("en")
    contents = [make_random_content(rng, doc_id) for doc_id in range(30)]
    contents[7] = Content(Page("site/7", "", "", "", "html"), [Section("")])
    serialized_pages = []
    for segment_contents in (contents[:12], contents[12:]):
        serialized_pages += [page.to_bytes() for page in split_segment(build_segment(segment_contents, analyzer))]

    random_subsets = [sorted(rng.sample(range(30), 9)) for _ in range(5)]
    for doc_ids in ([7], [3], [0, 7, 11, 12, 29], *random_subsets):
        actual = merge_pages([AnalyzedPage.from_bytes(serialized_pages[doc_id]) for doc_id in doc_ids])
        expected = build_segment([contents[doc_id] for doc_id in doc_ids], analyzer)
        assert actual.term_counts.equals(expected.term_counts)
        assert actual.layout.equals(expected.layout)
        assert actual.document_features.equals(expected.document_features.slice_pages(slice(None), slice(None)))
        assert list_token_hashes(actual) == list_token_hashes(expected)
