"""Applies provenance to pages: the containers that each came from, and the metadata that it inherits from them."""

from collections import defaultdict
from functools import cached_property

from indexer.ingest.readers import media_types
from indexer.ingest.sources.containers import has_member_urls
from indexer.ingest.sources.source import Provenance, Source, get_source_paths
from indexer.ingest.store.entries import Entry, Store
from indexer.models import Page
from indexer.urls import is_web_url


class SourcePathResolver:
    """Finds `Page.source_paths` for the entries of one source."""

    def __init__(self, store: Store, source: Source) -> None:
        self._store = store
        self._source = source

    def resolve_paths(self, entry: Entry) -> list[str]:
        """Return the source paths of `entry`. A crawled page has none."""
        if is_web_url(self._source.location):
            return []
        paths = get_source_paths(entry.key, entry.origin, entry.provenance)
        if entry.provenance is None and paths == [entry.origin]:
            # Store formats 1 and 2 do not record which table of an archive a record with an id came from. It counts as
            # coming from all of them, so that a rule that hides any one of them also hides the record.
            return paths + self._tables_by_archive.get(entry.origin, [])
        return paths

    @cached_property
    def _tables_by_archive(self) -> dict[str, list[str]]:
        """The keys of the tables and web captures inside each archive, by the archive's key."""
        tables_by_archive = defaultdict(list)
        for entry in self._store.iter_entries(self._source.label):
            if entry.origin and not entry.indexed and has_member_urls(entry.key):
                tables_by_archive[entry.origin].append(entry.key)
        return tables_by_archive


def apply_provenance(page: Page, provenance: Provenance) -> None:
    """Give `page` its numbered URL, and the sender and date of any message that it is attached to.

    A document takes the message's date, and the sender is added to its authors. A record or an attached message
    inherits only the values that it lacks, since its date and fields are its content.
    """
    page.numbered_url = provenance.numbered_url
    prefers_page_values = page.kind == "record" or page.kind in media_types.MESSAGE_KINDS
    if provenance.date and not (prefers_page_values and page.date):
        page.date = provenance.date
    for name, inherited_values in provenance.fields.items():
        page_values = page.fields.get(name, [])
        if inherited_values and not (prefers_page_values and page_values):
            merged_values = list(dict.fromkeys(page_values + inherited_values))
            page.fields = page.fields | {name: merged_values}
