"""The weights and thresholds of the score. docs/algorithms.md has the formulas that use them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ScoringConfig:
    """The tuning constants of the `vector` score, and of the steps that order hits.

    The weights of a query's terms sum to 1, so a page's BM25 score lies in [0, 1). Boosts are on that scale.
    """

    # BM25F of a whole page.
    bm25_k1: float = 1.7  # the term frequency that gets half of a term's weight
    link_text_weight: float = 0.5  # of the square root of a term's frequency in links to the page
    page_all_terms_boost: float = 0.4  # for a page that has every term of a keyword query
    title_all_terms_boost: float = 0.6  # for a title that has every term, if it has no other words
    max_compared_titles: int = 30  # pages with the query as their title, among which punctuation breaks the tie
    verbatim_title_factor: float = 2  # multiplies the exact-title boost if the punctuation matches too

    # BM25F of a section. Lengths are in words.
    section_bm25_b: float = 0.4
    typical_section_length: int = 80  # replaces BM25's average document length
    heading_term_frequency: float = 3.0  # added for a term in a very short heading
    typical_heading_length: int = 5  # a heading of this length adds half as much
    section_all_terms_boost: float = 0.3  # for a section that has every term of a keyword query

    # Section priors, which favor a section that other pages link to, and a long section over a very short one.
    inlink_boost: float = 0.07  # of the BM25F score, for each doubling of the pages that link to the section
    name_inlink_boost: float = 0.4  # like `inlink_boost`, but a fraction of the section's name score
    section_length_boost: float = 0.25  # of the BM25F score of a very long section
    half_boost_section_length: int = 60  # a section of this length gets half of `section_length_boost`

    # For a query that is a section's whole heading, the name that it defines, or that name's last word.
    section_name_boosts: tuple[float, float, float] = (0.5, 0.9, 0.7)
    identifier_name_weight: float = 2  # times the term's weight, if one identifier in a longer query is such a name

    # Proximity and phrases.
    rescored_section_count: int = 100  # the top k sections are rescored, and the best section of the top k pages
    proximity_weight: float = 0.3
    proximity_slop: int = 2  # extra words allowed between two terms
    max_proximity_pairs: int = 12
    quoted_phrase_boost: float = 1.0
    # An unquoted query that occurs as a phrase adds this times (term_count - 1)², as short phrases occur by chance.
    phrase_boost: float = 0.12
    max_phrase_boost: float = 3.0

    # Semantic similarity, from 0 to 1.
    semantic_weight: float = 3.3
    min_semantic_candidate_similarity: float = 0.4  # for a page to be a hit with no query term
    # A model finds a very short text similar to any query that shares a word with it.
    short_text_discount: float = 0.4  # of the similarity of an empty section
    half_discount_section_length: int = 20  # a section of this length has half of `short_text_discount`
    other_sections_semantic_weight: float = 0.6  # for a page's similar sections other than its most similar
    semantic_half_weight_gap: float = 0.1  # a section this much less similar than the most similar has weight 0.5

    # Pseudo-relevance feedback (Rocchio), for long queries.
    feedback_weight: float = 0.8  # as a fraction of the best score
    feedback_page_count: int = 5  # the best pages, whose centroid is taken
    feedback_rescored_page_count: int = 60

    # Ordering, and links to sections.
    pin_margin: float = 0.01  # by which each pinned page outscores the next hit
    max_extra_sections: int = 3  # listed under a hit, after its best section
    min_extra_section_score_ratio: float = 0.8  # to the best section's score


SCORING = ScoringConfig()
