"""Rules, patterns and inherited fields follow the chain of files that a page came from."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.ingest.sources.numbering import NumberedMember, assign_numbers
from tests.support.factories import make_docx, make_mbox, make_message, make_warc_record, make_zip

STAFF_CSV = "id,name,salary\nE1,heron,91000\n"
BIRDS = ("heron", "egret", "ibis", "crane")
MESSAGES = [make_message(word, number) for number, word in enumerate(BIRDS, 1)]


def list_searchable_birds(collection):
    """Return the bird names for which a search has hits."""
    return [word for word in (*BIRDS, "stork") if collection.search_urls(word, correct="false")]


@pytest.fixture(scope="module")
def container_collection(new_collection):
    return new_collection().index_files(
        {
            "public.txt": "plover",
            "drafts/staff.csv": STAFF_CSV,
            "old.zip": make_zip({"pay/bonus.csv": "id,name\nB1,egret\n", "open.csv": "id,name\nO1,avocet\n"}),
            "hr.eml": make_message("curlew", attachments={"grades.txt": "ibis", "pay.csv": "id,name\nP1,crane\n"}),
            "crawl.warc": make_warc_record("http://a.test/page", "<p>stork</p>"),
        }
    )


@pytest.mark.parametrize(
    ("pattern", "hidden_words"),
    [
        ("*/drafts/*", ["heron"]),
        ("*/drafts", ["heron"]),
        ("*/staff.csv", ["heron"]),
        ("*/old.zip", ["egret", "avocet"]),
        ("*/pay/*", ["egret"]),
        ("*/hr.eml", ["ibis", "crane", "curlew"]),
        ("*.warc", ["stork"]),
    ],
)
def test_hide_pattern_applies_to_all_pages_from_matching_file(container_collection, pattern, hidden_words):
    collection_with_rules = container_collection.with_rules(f'hide = ["{pattern}"]')
    words = [*BIRDS, "stork", "avocet", "curlew", "plover"]
    assert [word for word in words if not collection_with_rules.search_urls(word, correct="false")] == hidden_words


def test_hidden_record_has_no_cached_copy(container_collection):
    response = container_collection.with_rules('hide = ["*/drafts/*"]').get("/cached", 404, url="E1")
    assert "91000" not in response.text


def test_hidden_attachment_is_not_linked_from_its_message(container_collection):
    page = container_collection.with_rules('hide = ["*/grades.txt"]').get("/cached", url="site/hr.eml").text
    assert "<li>grades.txt</li>" in page


@pytest.mark.slow
def test_message_stays_excluded_after_earlier_message_is_deleted(new_collection):
    collection = new_collection().index_files({"box.mbox": make_mbox(*MESSAGES)}, exclude=["box.mbox/2"])
    collection.index_files({"box.mbox": make_mbox(*MESSAGES[1:])})
    assert list_searchable_birds(collection) == ["ibis", "crane"]


@pytest.mark.slow
def test_numbered_url_resolves_to_same_message_after_deletion(new_collection):
    collection = new_collection().index_files({"box.mbox": make_mbox(*MESSAGES)})
    collection.index_files({"box.mbox": make_mbox(*MESSAGES[1:])})
    collection_with_rules = collection.with_rules('hide = ["*/box.mbox/2"]\n[pins]\nwader = ["site/box.mbox/4"]')
    assert list_searchable_birds(collection_with_rules) == ["ibis", "crane"]
    assert "ibis" in collection_with_rules.get("/cached", url="site/box.mbox/3").text
    assert [hit["title"] for hit in collection_with_rules.search_hits("wader")] == ["Note 4"]
    assert collection.explain_status("site/box.mbox/3").startswith("indexed as")


def test_message_url_is_independent_of_position_and_flags(collection):
    read_message = b"Status: RO\nX-Mozilla-Status: 0001\n" + MESSAGES[1]
    collection.index_files(
        {"a/box.mbox": make_mbox(*MESSAGES), "b/box.mbox": make_mbox(read_message).replace(b"\n", b"\r\n")}
    )
    (hit,) = collection.search_hits("egret")
    assert [url.replace("/b/", "/a/") for url in hit["duplicates"]] == [hit["url"]]


@pytest.mark.slow
def test_number_of_deleted_message_is_never_reused(collection):
    collection.index_files({"box.mbox": make_mbox(*MESSAGES)}, exclude=["box.mbox/4"])
    collection.index_files({"box.mbox": make_mbox(*MESSAGES[:3])})
    collection.index_files({"box.mbox": make_mbox(*MESSAGES[:3], make_message("stork", 5))})
    assert list_searchable_birds(collection) == ["heron", "egret", "ibis", "stork"]


@pytest.mark.parametrize(
    "rows",
    [
        ["egret,2", "ibis,3"],
        ["crane,4", "heron,1", "egret,2", "ibis,3"],
        ["ibis,3", "heron,1", "egret,2"],
        ["egret,20", "ibis,3"],
    ],
    ids=["deleted above", "inserted above", "sorted", "deleted above and edited"],
)
@pytest.mark.slow
def test_hidden_row_stays_hidden_when_its_table_is_edited(collection, rows):
    collection.index_files({"birds.csv": "name,count\nheron,1\negret,2\nibis,3\n"})
    collection.index_files({"birds.csv": "\n".join(["name,count", *rows])})
    visible_birds = list_searchable_birds(collection.with_rules('hide = ["*/birds.csv:3"]'))
    assert sorted(visible_birds) == sorted({row.partition(",")[0] for row in rows} - {"egret"})


def test_hidden_maildir_message_stays_hidden_after_being_marked_read(collection):
    collection.index_files(
        {"Maildir/cur/1554112800.M1P2.host:2,S": MESSAGES[0], "Maildir/cur/1554112801.M2P2.host:2,": MESSAGES[1]}
    )
    assert list_searchable_birds(collection.with_rules('hide = ["site/Maildir/new/1554112800.M1P2.host"]')) == ["egret"]


class InMemoryNumberingStore(dict):
    """A numbering store without a database."""

    def load(self, key):
        return self.get(key, [])

    def save(self, key, members):
        self[key] = members


@given(st.lists(st.lists(st.integers(1, 12), unique=True, min_size=1), min_size=2, max_size=6))
def test_message_numbers_are_stable_and_unique_across_edits(versions):
    store = InMemoryNumberingStore()
    id_number_pairs = set()
    for message_ids in versions:
        members = [NumberedMember(position, message_id) for position, message_id in enumerate(message_ids, 1)]
        id_number_pairs.update(zip(message_ids, assign_numbers(store, "box", members), strict=True))
    assert len({message_id for message_id, _ in id_number_pairs}) == len(id_number_pairs)
    assert len({number for _, number in id_number_pairs}) == len(id_number_pairs)


@pytest.mark.slow
def test_include_pattern_applies_inside_archives_and_messages(collection):
    files = {
        "notes.zip": make_zip({"a.md": "heron", "b.txt": "egret", "c.csv": "name,count\ncrane,1\n"}),
        "box": make_mbox(make_message("stork", attachments={"d.md": "ibis"})),
        "README": "crane",
    }
    assert list_searchable_birds(collection.index_files(files, include=["*.md"])) == ["heron", "ibis"]
    assert list_searchable_birds(collection.index_files({}, include=["*.zip"])) == ["heron", "egret", "crane"]


@pytest.mark.slow
def test_excluded_attachment_is_removed_from_disk(collection):
    raw_message = make_message("heron", attachments={"pay.txt": "x"}).replace(b"base64", b"7bit")
    collection.index_files({"a.eml": raw_message.replace(b"eA==", b"zyzzyva")})
    assert collection.has_text_on_disk("zyzzyva")
    collection.index_files({}, exclude=["pay.txt"])
    assert not collection.has_text_on_disk("zyzzyva")
    assert collection.search_urls("heron") == ["a.eml"]


@pytest.fixture(scope="module")
def attachment_collection(new_collection):
    attachments = {
        "plan.docx": make_docx("Date: 2 May 2011", "heron"),
        "old.zip": make_zip({"a.txt": "grey heron"}),
        "t.csv": "name,count\nheron,1\n",
    }
    return new_collection().index_files({"a.eml": make_message("ibis", attachments=attachments)})


@pytest.mark.parametrize("query", ["from:ada@example.org", "author:okafor", "date:2019-04-01", "year:2019"])
def test_attachment_inherits_sender_and_date_from_message(attachment_collection, query):
    assert sorted(attachment_collection.search_urls(f"{query} heron")) == [
        "a.eml/old.zip/a.txt",
        "a.eml/plan.docx",
        "a.eml/t.csv:2",
    ]
