"""Term lookups on OpenSearch: prefix expansion, document frequencies, completion and spelling candidates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from indexer.backends.opensearch.client import Json, OpenSearchClient
from indexer.backends.opensearch.query_builder import (
    build_any_term_query,
    escape_regexp,
    translate_leaf,
    translate_node,
)
from indexer.index import term_dictionary
from indexer.search.backend import TermLookup
from indexer.search.query import Node, QueryTerm

MAX_PREFIX_EXPANSIONS = 1000
MAX_SPELLING_CANDIDATES = 100
_MIN_CORRECTION_LENGTH = 3


class _Spelling(NamedTuple):
    """One value of a document's "spellings" field."""

    word: str
    term: str


class OpenSearchTermLookup(TermLookup):
    """The part of `OpenSearchBackend` that implements `TermLookup`. It sees only the pages that `client` does."""

    client: OpenSearchClient

    def expand_prefix(self, prefix: str) -> list[str]:
        """Return the sorted terms of the MAX_PREFIX_EXPANSIONS most frequent words that start with `prefix`."""
        return sorted({spelling.term for spelling in self._find_by_prefix(prefix, MAX_PREFIX_EXPANSIONS)})

    def expand_infix(self, infix: str) -> list[str]:
        """Return the sorted terms of the most frequent words that contain `infix` at `min_infix_offset` or later."""
        min_offset = term_dictionary.TERM_LOOKUP_CONFIG.min_infix_offset
        pattern = f"[^ ]{{{min_offset},}}{escape_regexp(infix)}[^ ]* .*"
        spellings = self._find_spellings({"regexp": {"spellings": pattern}}, pattern, MAX_PREFIX_EXPANSIONS)
        return sorted({spelling.term for spelling in spellings})

    def get_document_frequencies(self, terms: Sequence[QueryTerm]) -> list[int | None]:
        """Return the document frequency of each of `terms`, or of its variants if no page has the term itself."""
        if not terms:
            return []
        content_terms = [replace(term, in_title=False) for term in terms]
        filters = []
        for term in content_terms:
            filters += [translate_leaf(term.to_exact()), translate_leaf(term)]
        result = self.client.run_aggregation(build_any_term_query(content_terms), {"filters": {"filters": filters}})
        counts = [bucket["doc_count"] for bucket in result["buckets"]]
        exact_counts = counts[::2]
        inexact_counts = counts[1::2]
        return [exact or inexact for exact, inexact in zip(exact_counts, inexact_counts, strict=True)]

    def has_match(self, condition: Node) -> bool:
        """Return whether any visible page matches `condition`."""
        response = self.client.search({"query": translate_node(condition), "size": 1, "_source": False})
        return bool(response["hits"]["hits"])

    def complete_prefix(self, prefix: str, limit: int) -> list[str]:
        """Return up to `limit` words that start with `prefix`, most frequent first."""
        return list(dict.fromkeys(spelling.word for spelling in self._find_by_prefix(prefix, limit)))

    def find_spelling_candidates(self, word: str) -> dict[str, int]:
        """Return the words within one or two edits of `word`, each with its document frequency."""
        suggestions = [text for text in self._suggest_words(word) if term_dictionary.is_correctable(text)]
        if not suggestions:
            return {}
        # The suggester's own frequencies include hidden pages.
        filters = {suggestion: {"term": {"words": suggestion}} for suggestion in suggestions}
        result = self.client.run_aggregation({"terms": {"words": suggestions}}, {"filters": {"filters": filters}})
        frequencies = {text: bucket["doc_count"] for text, bucket in result["buckets"].items() if bucket["doc_count"]}
        return term_dictionary.filter_by_edit_distance(word, frequencies)

    def _suggest_words(self, word: str) -> list[str]:
        """Return the term suggester's corrections of `word`, which can come from hidden pages."""
        suggester = {
            "field": "words",
            "max_edits": term_dictionary.get_max_edit_distance(word),
            "prefix_length": 0,
            "min_word_length": _MIN_CORRECTION_LENGTH,
            "size": MAX_SPELLING_CANDIDATES,
            "string_distance": "damerau_levenshtein",
            # The suggester takes no filter. Without these two, it returns nothing for a word that hidden pages have.
            "suggest_mode": "always",
            "max_term_freq": 10**9,
        }
        response = self.client.search({"size": 0, "suggest": {"corrections": {"text": word, "term": suggester}}})
        suggestions = []
        for entry in response["suggest"]["corrections"]:
            suggestions += [option["text"] for option in entry["options"]]
        return suggestions

    def _find_by_prefix(self, prefix: str, limit: int) -> list[_Spelling]:
        return self._find_spellings({"prefix": {"spellings": prefix}}, f"{escape_regexp(prefix)}.*", limit)

    def _find_spellings(self, query: Json, pattern: str, limit: int) -> list[_Spelling]:
        """Return the `limit` most frequent spellings that match the regexp `pattern`, in pages that match `query`."""
        aggregation = {"terms": {"field": "spellings", "include": pattern, "size": limit}}
        buckets = self.client.run_aggregation(query, aggregation)["buckets"]
        return [_Spelling(*bucket["key"].split(" ")) for bucket in buckets]
