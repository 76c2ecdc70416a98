"""Word recall: the fraction of page-word pairs for which a search for the word misses the page."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser

from benchmarks.harness.table import Table
from indexer.analysis.analyzer import get_analyzer
from indexer.search.backend import RankingParams, Window
from indexer.search.parser import parse_query
from indexer.search.pipeline import search

# For each site, CSS selectors for its main content, and for the boilerplate within that.
SITE_SELECTORS = {
    "postgresql": ("body", ".navheader,.navfooter"),
    "python": ("[role=main]", ""),
    "sqlite": ("body", "body > .nosearch:first-child"),
    "linux": ("[role=main]", ""),
    "scipy": ("main", ".prev-next-bottom,.prev-next-area"),
}
INVISIBLE_SELECTOR = "script,style,select,noscript,.headerlink"
INLINE_TAGS = "a span code em strong b i u s tt var kbd samp sub sup small big font abbr acronym cite dfn q".split()
# Latin letters only, since tokenizers may reasonably disagree on other text.
WORD_PATTERN = re.compile(r"""[("'“]*([A-Za-zÀ-ÖØ-öø-ɏ]{2,40})[)"'”.,;:!?]*""")
MAX_EXAMPLES = 6


def run_benchmark(workspace):
    """Search every word of each site, and count the pages that have it and are not found."""
    table = Table("Site", "Pages", "Page-word pairs", "Lost", "Fraction", "Examples")
    for site, (content_selector, boilerplate_selector) in SITE_SELECTORS.items():
        paths = sorted((workspace.sites_directory / site).rglob("*.html"))
        urls_by_word = defaultdict(set)
        for path in paths:
            for word in _extract_visible_words(path, content_selector, boilerplate_selector):
                urls_by_word[word].add(path.relative_to(workspace.sites_directory).as_posix())

        missed_pairs = list(_iter_missed_pairs(workspace.open_backend(site), urls_by_word))
        pair_count = sum(map(len, urls_by_word.values()))
        examples = "; ".join(missed_pairs[:: len(missed_pairs) // MAX_EXAMPLES + 1])
        table.print_row(
            site, len(paths), pair_count, len(missed_pairs), f"{len(missed_pairs) / pair_count:.4%}", examples
        )


def _extract_visible_words(path, content_selector, boilerplate_selector):
    """Return the words of a page's main content, according to a different HTML parser from ours."""
    content = LexborHTMLParser(path.read_text(errors="replace")).css_first(content_selector)
    if content is None:
        return set()
    for node in reversed(content.css(f"{INVISIBLE_SELECTOR},{boilerplate_selector}".strip(","))):
        node.decompose()
    content.unwrap_tags(INLINE_TAGS)
    markup = re.sub("<!--.*?-->", "", content.html, flags=re.DOTALL)
    text = LexborHTMLParser(markup).body.text(separator=" ")
    return {match[1] for match in map(WORD_PATTERN.fullmatch, text.split()) if match}


def _iter_missed_pairs(backend, urls_by_word):
    """Yield "WORD in URL" for each page that a search for one of its words does not find, even as a duplicate."""
    urls = [backend.corpus.get_page(doc_id).url for doc_id in range(backend.corpus.page_count)]
    for word, expected_urls in urls_by_word.items():
        query = parse_query(word, get_analyzer(backend.summary.language), operators=False)
        hits = search(backend, query, RankingParams("cosine"), Window(0, len(urls)))
        missing_urls = expected_urls - {urls[doc_id] for doc_id in hits.doc_ids.tolist()}
        if missing_urls:
            missing_urls = missing_urls.difference(*hits.get_duplicate_urls())
        for url in sorted(missing_urls):
            yield f"{word} in {url}"
