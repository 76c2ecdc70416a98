"""Resolves links to the pages that they point to, and builds the link graph and each page's anchor texts."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from scipy.sparse import csr_array, get_index_dtype

from indexer.arrays import HashArray, IntArray, compute_offsets, hash_text, hash_texts
from indexer.ingest.store.parsed_document import Outline
from indexer.models import Page
from indexer.sequences import DiskBackedList
from indexer.urls import PLACEHOLDER_BASE_URL, is_web_url, make_fuzzy_url_key, strip_scheme

NO_PAGE = -1  # the doc id of a page that is not in the index
MAX_ANCHOR_TEXTS = 12  # distinct anchor texts for one page
_MAX_ALIAS_CHAIN_LENGTH = 12
_LINK_CACHE_SIZE = 10_000  # pages are processed in URL order, and neighbors have the same menu links
_BUCKET_COUNT = 64
_BUCKET_BUFFER_SIZE = 200


class UrlAlias(NamedTuple):
    """An `address` that redirects to `target`, or whose page was merged into the page at `target`."""

    source: str
    address: str
    target: str


def get_link_keys(source: str, address: str) -> list[str]:
    """Return the lookup keys for `address` in the source labeled `source`, most specific first.

    A page is registered under these keys, and a link is resolved by trying them in order. A key consists of a source's
    label (empty for any source), a line break and a URL. `~` marks a fuzzy URL key.
    """
    return list(_iter_link_keys(source, address))


def _iter_link_keys(source: str, address: str) -> Iterator[str]:
    """Yield the link keys lazily: most links resolve by the first, and the fuzzy key is slow to compute."""
    exact_url = strip_scheme(address)
    yield f"{source}\n{exact_url}"
    if address.startswith(PLACEHOLDER_BASE_URL):
        yield f"{source}\n~{make_fuzzy_url_key(address)}"
    else:
        yield f"\n{exact_url}"
        if is_web_url(address):
            yield f"\n~{make_fuzzy_url_key(address)}"


class LinkResolver:
    """Maps link keys to doc ids. A key belongs to the first page that has it, and aliases get the unused keys."""

    def __init__(self, pages: Iterable[Page], aliases: Iterable[UrlAlias]) -> None:
        key_hashes = array("Q")
        doc_ids = array("i")
        for doc_id, page in enumerate(pages):
            for key in get_link_keys(page.source, page.base_url):
                key_hashes.append(hash_text(key))
                doc_ids.append(doc_id)
        sorted_hashes, first_indices = np.unique(key_hashes, return_index=True)
        # For access to single items, memoryviews are many times faster than numpy arrays.
        self._key_hashes = sorted_hashes.data
        self._doc_ids = np.asarray(doc_ids)[first_indices].data
        self._doc_id_by_alias_key: dict[str, int] = {}
        self._alias_keys_by_doc_id: dict[int, list[str]] = {}
        self._register_aliases(aliases)

    def resolve_link(self, source: str, link: str) -> int:
        """Return the doc id of the target of `link`, which occurs in the source labeled `source`, or NO_PAGE."""
        for key in _iter_link_keys(source, link):
            doc_id = self._get_doc_id(key)
            if doc_id != NO_PAGE:
                return doc_id
        return NO_PAGE

    def get_page_keys(self, doc_id: int, page: Page) -> list[str]:
        """Return every key that resolves to `page`, whose id is `doc_id`, including its aliases' keys."""
        keys = [key for key in get_link_keys(page.source, page.base_url) if self._get_doc_id(key) == doc_id]
        return keys + self._alias_keys_by_doc_id.get(doc_id, [])

    def to_arrays(self) -> tuple[HashArray, IntArray]:
        """Return `(key_hashes, doc_ids)`, each of shape (key_count,), unsorted."""
        alias_hashes = hash_texts(self._doc_id_by_alias_key)
        alias_doc_ids = np.fromiter(self._doc_id_by_alias_key.values(), np.int32)
        return np.append(self._key_hashes, alias_hashes), np.append(self._doc_ids, alias_doc_ids)

    def _register_aliases(self, aliases: Iterable[UrlAlias]) -> None:
        targets = {(alias.source, alias.address): alias.target for alias in aliases}
        for (source, address), target in targets.items():
            for _ in range(_MAX_ALIAS_CHAIN_LENGTH):
                target = targets.get((source, target), target)
            doc_id = self.resolve_link(source, target)
            if doc_id != NO_PAGE:
                unused_keys = [key for key in get_link_keys(source, address) if self._get_doc_id(key) == NO_PAGE]
                self._doc_id_by_alias_key |= dict.fromkeys(unused_keys, doc_id)
                self._alias_keys_by_doc_id.setdefault(doc_id, []).extend(unused_keys)

    def _get_doc_id(self, key: str) -> int:
        key_hash = hash_text(key)
        index = bisect_left(self._key_hashes, key_hash)
        if index < len(self._key_hashes) and self._key_hashes[index] == key_hash:
            return self._doc_ids[index]
        return self._doc_id_by_alias_key.get(key, NO_PAGE)


# (target doc id, anchor text, URL fragment). The fragment is None if the linking page has already linked to it.
# This is a plain tuple for speed, since there is one for every link in the collection.
_Inlink = tuple[int, str, str | None]


class AnchorTexts:
    """Groups the anchor texts and URL fragments of all links by target page, in bounded memory.

    Links arrive in the order of the linking pages, so they are spilled to disk in buckets by range of target doc id.
    """

    def __init__(self, page_count: int) -> None:
        self._page_count = page_count
        self._pages_per_bucket = page_count // _BUCKET_COUNT + 1
        self._chunks = DiskBackedList(list[_Inlink])
        # For each bucket: its links that are still in memory, and the indices of its chunks on disk.
        self._buffers: list[list[_Inlink]] = [[] for _ in range(_BUCKET_COUNT)]
        self._chunk_indices = [array("q") for _ in range(_BUCKET_COUNT)]

    def add_link(self, target_id: int, text: str, fragment: str | None) -> None:
        """Record a link to the page `target_id`. It counts as an inlink of `fragment` unless that is None."""
        bucket = target_id // self._pages_per_bucket
        buffer = self._buffers[bucket]
        buffer.append((target_id, text, fragment))
        if len(buffer) == _BUCKET_BUFFER_SIZE:
            self._chunk_indices[bucket].append(len(self._chunks))
            self._chunks.append(buffer)
            buffer.clear()

    def __iter__(self) -> Iterator[tuple[list[str], dict[str, int]]]:
        """Yield, in doc id order, each page's anchor texts and how many other pages link to each of its fragments."""
        for bucket, first_id in enumerate(range(0, self._page_count, self._pages_per_bucket)):
            texts_by_page: dict[int, list[str]] = defaultdict(list)
            inlink_counts_by_page: dict[int, dict[str, int]] = defaultdict(dict)
            for target_id, text, fragment in self._iter_bucket(bucket):
                texts = texts_by_page[target_id]
                if len(texts) < MAX_ANCHOR_TEXTS and text not in texts:
                    texts.append(text)
                if fragment is not None:
                    fragment_inlink_counts = inlink_counts_by_page[target_id]
                    fragment_inlink_counts[fragment] = fragment_inlink_counts.get(fragment, 0) + 1
            for doc_id in range(first_id, min(first_id + self._pages_per_bucket, self._page_count)):
                yield texts_by_page[doc_id], inlink_counts_by_page[doc_id]

    def _iter_bucket(self, bucket: int) -> Iterator[_Inlink]:
        for chunk_index in self._chunk_indices[bucket]:
            yield from self._chunks[chunk_index]
        yield from self._buffers[bucket]


class Outlinks:
    """The adjacency lists of the link graph, held on disk."""

    def __init__(self, page_count: int) -> None:
        self.link_count = 0
        self._target_lists = DiskBackedList(bytes)
        self._list_indices = array("i", [0]) * page_count  # each page's index in `_target_lists`

    def set_targets(self, doc_id: int, target_ids: set[int]) -> None:
        """Store the pages that `doc_id` links to. This must be called once for every page."""
        self._list_indices[doc_id] = len(self._target_lists)
        self._target_lists.append(array("i", sorted(target_ids)).tobytes())
        self.link_count += len(target_ids)

    def __getitem__(self, doc_id: int) -> IntArray:
        """Return the sorted ids of the pages that `doc_id` links to, of shape (out_degree,)."""
        return np.frombuffer(self._target_lists[self._list_indices[doc_id]], np.int32)

    def to_matrix(self, rows: slice = slice(None)) -> csr_array:
        """Return `rows` of the adjacency matrix, of shape (row_count, page_count), with a 1 for each link."""
        target_ids = array("i")
        out_degrees = array("i")
        for list_index in self._list_indices[rows]:
            encoded_targets = self._target_lists[list_index]
            target_ids.frombytes(encoded_targets)
            out_degrees.append(len(encoded_targets) // target_ids.itemsize)
        # With wider offsets, scipy would convert `target_ids` to their type.
        offsets = compute_offsets(out_degrees).astype(get_index_dtype(maxval=len(target_ids)))
        values = np.ones(len(target_ids), np.int8)
        shape = (len(out_degrees), len(self._list_indices))
        return csr_array((values, np.asarray(target_ids), offsets), shape)


class LinkGraph(NamedTuple):
    """Everything that is derived from a collection's links."""

    outlinks: Outlinks
    anchor_texts: AnchorTexts
    link_resolver: LinkResolver
    parent_ids: Sequence[int]  # for each page, the target of its "Up" link or breadcrumbs, or NO_PAGE


def build_link_graph(
    pages: Sequence[Page],
    aliases: Iterable[UrlAlias],
    outlines_by_source: Iterable[tuple[str, Iterable[tuple[int, Outline]]]],
) -> LinkGraph:
    """Resolve the links among `pages`, ignoring a page's links to itself.

    `outlines_by_source` yields each source's label, with the doc id and outline of every one of its pages.
    """
    link_resolver = LinkResolver(pages, aliases)
    outlinks = Outlinks(len(pages))
    anchor_texts = AnchorTexts(len(pages))
    parent_ids = array("i", [NO_PAGE]) * len(pages)
    for source, outlines in outlines_by_source:
        resolve_link = lru_cache(_LINK_CACHE_SIZE)(partial(link_resolver.resolve_link, source))
        for doc_id, outline in outlines:
            if outline.parent:
                parent_ids[doc_id] = resolve_link(outline.parent)
            outlinks.set_targets(doc_id, set(map(resolve_link, outline.links)) - {NO_PAGE, doc_id})
            _add_anchor_texts(anchor_texts, doc_id, outline, resolve_link)
    return LinkGraph(outlinks, anchor_texts, link_resolver, parent_ids)


def _add_anchor_texts(
    anchor_texts: AnchorTexts, doc_id: int, outline: Outline, resolve_link: Callable[[str], int]
) -> None:
    """Add the links of the page `doc_id` to `anchor_texts`. A page cites each fragment of a target only once."""
    linked_fragments = set()
    for link, text in outline.link_texts:
        url, _, encoded_fragment = link.partition("#")
        target_id = resolve_link(url)
        if target_id in (NO_PAGE, doc_id):
            continue
        fragment = unquote(encoded_fragment)
        is_repeat = (target_id, fragment) in linked_fragments
        anchor_texts.add_link(target_id, text, None if is_repeat else fragment)
        linked_fragments.add((target_id, fragment))
