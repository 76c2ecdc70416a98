"""The parsed query: the tree of conditions that a page must satisfy, and the analyzed terms with their variants."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from indexer.analysis.aliases import SYMBOL_PATTERN, find_aliases
from indexer.analysis.analyzer import (
    Analyzer,
    get_surface_form,
    is_bigram,
    is_unspaced,
    normalize_token,
    split_subwords,
    split_words,
)

MAX_SHORT_QUERY_TERMS = 4
MAX_KEYWORD_QUERY_STOP_WORDS = 1
MAX_UNQUOTED_PHRASE_TERMS = 12
MAX_ABBREVIATION_PLURAL_LENGTH = 5  # of a word that ends in "us" and may be a plural, such as "gpus"

_VOWELLESS_ABBREVIATION = re.compile(r"(?P<singular>[b-df-hj-np-tv-xz]{2}[b-df-hj-np-rtv-xz\d])(?P<plural_suffix>s?)")
_JOINING_SEPARATORS = ("-", ".", "'", "’")


@dataclass(frozen=True, slots=True)
class QueryTerm:
    """One word or symbol of a query, with the index terms that match it."""

    text: str  # as typed
    # Its stem in each of the collection's languages. For a rewritten prefix, the terms of the words that start with it.
    index_terms: tuple[str, ...]
    # The index terms of each of an identifier's subwords, which replace the identifier if no page has it.
    subword_terms: tuple[tuple[str, ...], ...] = ()
    is_stop_word: bool = False
    is_prefix: bool = False
    in_title: bool = False  # it matches only in a page's title
    variants: tuple[str, ...] = ()  # other index terms that match it, such as `signup` for `sign` in `sign-up`
    is_exact: bool = False  # it has no variants, and no alias matches it
    synonyms: tuple["Phrase", ...] = ()  # from the rules file; one-word synonyms are among `variants` too

    @property
    def synonym_phrases(self) -> list["Phrase"]:
        """The synonyms that have several words. A page that has one of them matches this term."""
        return [synonym for synonym in self.synonyms if len(synonym.terms) > 1]

    @property
    def is_symbol(self) -> bool:
        """Whether the term is a symbol, such as an operator or an emoji, and not a word."""
        return SYMBOL_PATTERN.fullmatch(self.text) is not None

    @property
    def position_terms(self) -> tuple[str, ...]:
        """The index terms that may occur at this term's position in a phrase.

        Chinese, Japanese, Korean and Thai are indexed as overlapping bigrams, each at its first character's position.
        """
        return (normalize_token(self.text[0]),) if is_bigram(self.text) else self.index_terms

    def to_exact(self) -> "QueryTerm":
        """Return a copy that matches no variant, synonym or alias."""
        return replace(self, variants=(), is_exact=True, synonyms=())


@dataclass(frozen=True, slots=True)
class Phrase:
    """Matches a page that has `terms` at consecutive positions."""

    terms: tuple[QueryTerm, ...]


@dataclass(frozen=True, slots=True)
class FilterTerm:
    """Matches a page that has the tag `name`, which encodes a site, a type or a field's value."""

    name: str


@dataclass(frozen=True, slots=True)
class DateRange:
    """Matches a page dated in `[start, end)`. Both are day numbers, such as 20190630.

    A page that is dated only by its month or year matches if all of that period lies within the range.
    """

    start: int = 1
    end: int = 99999999


@dataclass(frozen=True, slots=True)
class And:
    """Matches a page that matches all `nodes`. With none, it matches every page."""

    nodes: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Or:
    """Matches a page that matches any of `nodes`."""

    nodes: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Not:
    """Matches a page that does not match `node`."""

    node: "Node"


Node: TypeAlias = QueryTerm | Phrase | FilterTerm | DateRange | And | Or | Not


class Interpretation(NamedTuple):
    """How an ambiguous query was interpreted."""

    note: str  # for the visitor; it ends by introducing `alternative`
    alternative: str  # a query that has the other meaning


@dataclass(frozen=True, slots=True)
class Query:
    """A parsed query."""

    terms: list[QueryTerm] = field(default_factory=list)  # in order, without the excluded ones
    condition: Node | None = None  # None matches a page that has any scoring term
    filters: list[Node] = field(default_factory=list)  # these apply also to the pages that link analysis adds
    text: str = ""  # the input of the embedding model
    unknown_fields: list[str] = field(default_factory=list)  # `author` for author:x, if no page has an author
    completion_terms: tuple[str, ...] = ()  # the index terms that the last word may become, if it is still being typed
    interpretation: Interpretation | None = None

    def get_scoring_terms(self) -> dict[int, QueryTerm]:
        """Return the terms that are scored, by position. Stop words are scored only if there is no other term."""
        has_only_stop_words = all(term.is_stop_word for term in self.terms)
        scoring_terms = {}
        for position, term in enumerate(self.terms):
            if term.is_stop_word and not has_only_stop_words:
                continue
            if position > 0 and _is_end_of_bigram(self.terms[position - 1], term):
                continue
            scoring_terms[position] = term
        return scoring_terms

    def is_short(self) -> bool:
        """Return whether the query has at most MAX_SHORT_QUERY_TERMS distinct scoring terms."""
        return len({term.index_terms for term in self.get_scoring_terms().values()}) <= MAX_SHORT_QUERY_TERMS

    def is_keyword_query(self) -> bool:
        """Return whether the query is short and has few stop words, unlike a natural-language question."""
        return self.is_short() and sum(term.is_stop_word for term in self.terms) <= MAX_KEYWORD_QUERY_STOP_WORDS

    def get_normalized_text(self) -> str:
        """Return the normalized tokens of the query's words, separated by spaces."""
        return " ".join([normalize_token(term.text) for term in self.terms if not term.is_symbol])

    def get_quoted_phrases(self) -> list[Phrase]:
        """Return the phrases of `condition` that are not excluded."""
        phrases = []
        stack = [self.condition]
        while stack:
            node = stack.pop()
            if isinstance(node, And | Or):
                stack += node.nodes
            elif isinstance(node, Phrase):
                phrases.append(node)
        return phrases

    def to_phrase(self) -> Phrase | None:
        """Return all the terms as one phrase, including stop words, or None if the query cannot be one."""
        if not 1 < len(self.terms) <= MAX_UNQUOTED_PHRASE_TERMS or any(term.is_symbol for term in self.terms):
            return None
        return Phrase(tuple(self.terms))

    def get_highlighted_phrases(self) -> list[Phrase]:
        """Return the phrases that a snippet highlights whole: the quoted ones, or else a query that has a stop word."""
        phrases = self.get_quoted_phrases()
        if not phrases and any(term.is_stop_word for term in self.terms):
            query_phrase = self.to_phrase()
            phrases = [query_phrase] if query_phrase else []
        return [phrase for phrase in phrases if not is_unspaced(phrase.terms[0].text)]


def _is_end_of_bigram(previous: QueryTerm, term: QueryTerm) -> bool:
    """Return whether `term` is the last character of an unspaced run, which the bigram `previous` already has."""
    return len(term.text) == 1 and previous.text[1:] == term.text and is_unspaced(term.text)


def analyze_terms(text: str, analyzer: Analyzer, *, in_title: bool = False) -> list[QueryTerm]:
    """Return a term for each word of `text`, with no variants."""
    terms = []
    for word in split_words(text)[0]:
        token = normalize_token(word)
        subwords = () if is_unspaced(word) else split_subwords(word)
        term = QueryTerm(
            text=word,
            index_terms=analyzer.stem_in_all_languages([token]),
            subword_terms=tuple(analyzer.stem_in_all_languages([subword]) for subword in subwords),
            is_stop_word=token in analyzer.stop_words,
            in_title=in_title,
        )
        terms.append(term)
    return terms


def analyze_terms_with_variants(text: str, analyzer: Analyzer, *, in_title: bool = False) -> list[QueryTerm]:
    """Return a term for each word of `text`, with the other spellings that a page may use, and then for each symbol."""
    plain_terms = analyze_terms(text, analyzer, in_title=in_title)
    separators = split_words(text)[1]  # `separators[i]` precedes word i
    aliases = list(find_aliases(text))
    terms = []
    word_end = 0
    for position, term in enumerate(plain_terms):
        word_end += len(separators[position]) + len(get_surface_form(term.text))
        variants = [alias.normalized_token for alias in aliases if alias.start < word_end <= alias.end]
        variants += _list_abbreviation_variants(term)
        if position > 0:
            variants += _list_compound_variants(plain_terms[position - 1], separators[position], term)
        if position + 1 < len(plain_terms):
            variants += _list_compound_variants(term, separators[position + 1], plain_terms[position + 1])
        terms.append(replace(term, variants=analyzer.stem_in_all_languages(variants)))
    for match in SYMBOL_PATTERN.finditer(text):
        if _is_standalone_symbol(text, match.start(), match.end()):
            terms.append(QueryTerm(match[0], (match[0],), in_title=in_title))
    return terms


def _list_abbreviation_variants(term: QueryTerm) -> list[str]:
    """Return the singular or plural of an abbreviation that the stemmer does not relate to it.

    The stemmer treats `gpus` like `virus`, and leaves the plural of a word that has no vowel, such as `pdfs`.
    """
    token = normalize_token(term.text)
    if token.endswith("us") and len(term.text) <= MAX_ABBREVIATION_PLURAL_LENGTH and not term.is_stop_word:
        return [token[:-1]]
    if match := _VOWELLESS_ABBREVIATION.fullmatch(token):
        return [match["singular"] if match["plural_suffix"] else f"{token}s"]
    return []


def _list_compound_variants(first: QueryTerm, separator: str, second: QueryTerm) -> list[str]:
    """Return two adjacent words as one, if a page may spell them so.

    `sign-up` and `file name` may each be one word, but `no table` is not `notable`.
    """
    compound = normalize_token(first.text) + normalize_token(second.text)
    is_spaced_compound = separator == " " and not first.is_stop_word and len(second.text) > 1
    can_join = separator in _JOINING_SEPARATORS or is_spaced_compound
    return [compound] if can_join and compound[0].isalpha() and not is_unspaced(compound) else []


def _is_standalone_symbol(text: str, start: int, end: int) -> bool:
    """Return whether the symbol `text[start:end]` is searched for. In `std::vector` or a URL, it is punctuation."""
    neighbors = text[max(start - 1, 0) : start] + text[end : end + 1]
    return not text[start].isascii() or not neighbors.strip(' "')
