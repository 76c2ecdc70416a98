"""The base class of the backends, which applies the owner's rules, and their shared helpers and constants."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from typing import Self

from indexer.errors import IndexUnavailableError
from indexer.ingest.link_graph import get_link_keys
from indexer.ingest.store.entries import Store
from indexer.models import Page
from indexer.search.rules import NO_RULES, Rules

PAGERANK_CACHE_SIZE = 8  # the number of damping factors whose PageRanks a backend caches
UNKNOWN_URL_MESSAGE = "url is not in the index"


class BaseBackend(ABC):
    """Implements `Backend.with_rules`, and caches the view for the most recent rules."""

    def __init__(self) -> None:
        self.rules = NO_RULES
        self._cached_view: Self | None = None
        self._view_lock = threading.Lock()

    def with_rules(self, rules: Rules) -> Self:
        """Return a view of the same collection in which no method reveals a page that `rules` hide."""
        if rules is NO_RULES:
            return self
        with self._view_lock:
            if self._cached_view is None or self._cached_view.rules is not rules:
                view = copy(self)
                view.rules = rules
                view._cached_view = None
                view._apply_rules()
                self._cached_view = view
            return self._cached_view

    @abstractmethod
    def _apply_rules(self) -> None:
        """Apply `self.rules` to this shallow copy, by replacing its attributes and never mutating their values."""


def list_link_keys(source: str, links: Iterable[str]) -> list[tuple[str, str]]:
    """Return a (link, key) pair for each lookup key of each of `links`, found in the source labeled `source`.

    A link's preferred key comes last, so that it takes precedence in a dict that is built from the pairs.
    """
    pairs: list[tuple[str, str]] = []
    for link in links:
        pairs.extend((link, key) for key in reversed(get_link_keys(source, link)))
    return pairs


def read_page_body(store: Store, page: Page) -> bytes:
    """Return the original bytes of `page`, or raise IndexUnavailableError if `store` lacks them."""
    body = store.get_body(page.digest)
    if body is None:
        raise IndexUnavailableError("the page store has no copy of this page; run `microgoogle check`")
    return body
