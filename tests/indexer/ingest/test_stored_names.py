"""The names and positions under which data is stored do not change when identifiers in the code do.

A failure here means that existing indexes would no longer open. Pin the old name with msgspec's `rename`, or raise the
format version and add a migration.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from app.cli import index_locator
from indexer.ingest.readers.document import Record
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.numbering import NumberedMember
from indexer.ingest.sources.source import Options, Provenance, Source
from indexer.ingest.store.entries import Entry, get_entry_labels
from indexer.ingest.store.parsed_document import Outline, ParsedText
from indexer.ingest.store.sqlite import open_store
from indexer.ingest.summary import ModelInfo, SourceSummary, Summary

COLUMNS_BY_TABLE = {
    "sources": "label added source",
    "entries": (
        "source key stamp origin address media_type digest redirect indexed problem failed crawl parser outline text "
        "robots refresh modified provenance content_fingerprint"
    ),
    "bodies": "digest body",
    "packed": "digest pack start stop",
}
ENCODED_KEYS_BY_STRUCT = {
    Entry: (
        "key stamp origin address media_type digest redirect indexed problem failed crawl parser robots refresh "
        "modified provenance content_fingerprint outline text body"
    ),
    Source: (
        "location label added options machine unfinished_crawl scope stopped_at failure failed_at named_with_header "
        "public_failure"
    ),
    Options: "base_url language include exclude max_pages depth delay encoding model ocr date_order text_suffix header",
    Summary: "built language pages links sources site_names size other_languages model fields facets",
    SourceSummary: "source pages skipped",
    ModelInfo: "name folder digest dimensions",
    Provenance: "paths numbered_url date fields",
    Problem: "reason summary detail http_status",
    Record: "id title text links fields date keywords",
}
# These are encoded as arrays, so a field may be renamed, here too, but never moved.
FIELD_ORDER_BY_STRUCT = {
    Outline: (
        "title language canonical text_bytes block_hashes block_word_counts links link_texts link_text_bytes "
        "block_regions nofollow_links no_archive description parent date fields identifier"
    ),
    ParsedText: "blocks anchors heading_levels section_ends aside_count",
    NumberedMember: "number content_hash title_hash is_replaceable",
}
SKIP_REASON_VALUES = (
    "noindex robots_txt encrypted excluded not_included deleted hidden_file unsupported unreadable no_text needs_ocr "
    "over_limit http_error not_modified fetch_failed redirect soft_404 crawler_trap ambiguous partial partial_needs_ocr"
)
ALL_OPTIONS = Options(
    base_url="https://example.com/",
    language="de",
    include=["*.html"],
    exclude=["drafts"],
    max_pages=10,
    depth=2,
    delay=0.5,
    encoding="latin-1",
    model="none",
    ocr=True,
    date_order="dmy",
    text_suffix=[".log"],
    header=False,
)


def test_sqlite_tables_and_columns_are_unchanged(tmp_path):
    store_path = tmp_path / "store.sqlite"
    with open_store(store_path, "create"):
        pass

    columns_by_table = {}
    with closing(sqlite3.connect(store_path)) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = connection.execute("SELECT name FROM pragma_table_info(?)", (table,))
            columns_by_table[table] = " ".join(name for (name,) in rows)

    assert columns_by_table == COLUMNS_BY_TABLE


def test_renamed_entry_fields_are_saved_in_their_original_columns(tmp_path):
    store_path = tmp_path / "store.sqlite"
    with open_store(store_path, "create") as store:
        store.save_entries("docs", [Entry("docs/a.txt", change_token="token", crawl_id=1.5, parser_version=7)])

    with closing(sqlite3.connect(store_path)) as connection:
        rows = connection.execute("SELECT stamp, crawl, parser FROM entries").fetchall()

    assert rows == [("token", 1.5, 7)]


@pytest.mark.parametrize("struct_type", ENCODED_KEYS_BY_STRUCT)
def test_encoded_keys_are_unchanged(struct_type):
    encoded_keys = [field.encode_name for field in msgspec.structs.fields(struct_type)]

    assert not struct_type.__struct_config__.array_like
    assert encoded_keys == ENCODED_KEYS_BY_STRUCT[struct_type].split()


@pytest.mark.parametrize("struct_type", FIELD_ORDER_BY_STRUCT)
def test_field_order_of_array_like_structs_is_unchanged(struct_type):
    assert struct_type.__struct_config__.array_like
    assert list(struct_type.__struct_fields__) == FIELD_ORDER_BY_STRUCT[struct_type].split()


def test_skip_reason_values_are_unchanged():
    assert {reason.value for reason in SkipReason} == set(SKIP_REASON_VALUES.split())


def test_entry_labels_are_unchanged():
    assert set(get_entry_labels("docs")) == {"docs", "//staged/docs", "//numbering/docs"}


@pytest.mark.parametrize(
    ("options", "expected_name"), [(Options(), "8fef24575c89d313"), (ALL_OPTIONS, "d5508b26c3b188ae")]
)
def test_cached_index_directory_name_is_unchanged(monkeypatch, tmp_path, options, expected_name):
    monkeypatch.setattr(index_locator, "ensure_cache_directory", lambda: tmp_path)

    location = index_locator.get_cached_index_location(["https://example.com/docs/"], options)

    assert Path(location) == tmp_path / expected_name
