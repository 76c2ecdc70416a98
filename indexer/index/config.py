"""The tuning parameters that are applied at index time. Changing one requires a new INDEX_FORMAT."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class WeightingConfig:
    """The parameters of length normalization, page boosts and top terms."""

    # A section is prose if more than this fraction of its words are.
    min_prose_fraction: float = 0.3
    # The BM25 `b` of the title field: the strength of its length normalization.
    title_bm25_b: float = 0.5
    # A page with more than this fraction of its text in links is a link list. At it, term frequencies are halved.
    link_list_fraction: float = 0.4
    # How steeply term frequencies fall around `link_list_fraction`.
    link_list_exponent: int = 4

    # The largest fraction of a page's score that each penalty removes. Such pages mention many unrelated subjects.
    link_list_penalty: float = 0.4
    series_penalty: float = 0.25
    non_prose_penalty: float = 0.25
    # The non-prose penalty falls linearly to 0 as the fraction of a page's words in prose sections rises to this.
    unpenalized_prose_fraction: float = 0.5
    # A manual's main pages are its long ones. A page of `long_page_word_count` words gets half of `long_page_boost`.
    long_page_boost: float = 0.1
    long_page_word_count: int = 5000

    # The number of top terms that are stored for each page.
    top_term_count: int = 48
    # A title summarizes more text on a longer page, so the weight of its terms is multiplied by
    # `1 + title_boost * ln(word_count / title_boost_min_words)`, with `word_count` clipped to this range.
    title_boost: float = 1.5
    title_boost_min_words: int = 40
    title_boost_max_words: int = 280
    # A term with a document frequency of 1 contributes to no similarity. Its priority is scaled by this, so that it
    # is stored only if the page has too few other terms. It then helps to identify the page as an outlier.
    singleton_term_priority: float = 0.001
    # In a standalone corpus a frequent term indicates a large topic, so idf is flattened by this exponent.
    dampened_idf_exponent: float = 0.15


WEIGHTING_CONFIG = WeightingConfig()
