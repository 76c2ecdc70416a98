"""An index of release 2.0 with a mailbox, tables, an archive and a workbook keeps its URLs when it is upgraded.

It was built from these files, with `--exclude box.mbox/2`:

    box.mbox          messages 1 to 4, on heron, egret, ibis (with notes.txt, on stork) and crane
    drafts/staff.csv  the record E1, Okafor
    old.zip           drafts/bonus.csv, with the record B1, Miller
    rooms.csv         Atrium, Boardroom and Cellar, with no ids
    birds.xlsx        avocet in a hidden row, and curlew
    guide.adoc        plover, in a format that 2.0 skipped
"""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.support import REPOSITORY_ROOT
from tests.support.factories import make_mbox, make_message

RULES = 'hide = ["*/drafts/*", "site/box.mbox/4", "*/rooms.csv:3"]\n[pins]\nwader = ["site/box.mbox/3"]'
WORDS = "heron egret ibis stork crane 91000 miller atrium boardroom cellar avocet curlew plover".split()


@pytest.fixture
def outdated_collection(collection):
    with tarfile.open(REPOSITORY_ROOT / "tests" / "formats" / "containers-store-2.txz") as archive:
        archive.extractall(collection.location, filter="data")
    return collection


def list_searchable_words(collection):
    return [word for word in WORDS if collection.search_urls(word, correct="false")]


def test_index_and_rules_work_without_sources(outdated_collection):
    assert list_searchable_words(outdated_collection) == [word for word in WORDS if word not in ("egret", "plover")]
    collection_with_rules = outdated_collection.with_rules(RULES)
    assert list_searchable_words(collection_with_rules) == [
        "heron",
        "ibis",
        "stork",
        "atrium",
        "cellar",
        "avocet",
        "curlew",
    ]
    assert collection_with_rules.search_urls("wader") == ["box.mbox/3"]
    assert outdated_collection.explain_status("site/box.mbox/2") == "not indexed: matches --exclude"
    assert outdated_collection.index.check() == []


@pytest.mark.slow
def test_update_preserves_member_numbers_of_edited_containers(outdated_collection):
    with closing(sqlite3.connect(f"{outdated_collection.location}/store.sqlite")) as store, store:
        ((source_json,),) = store.execute("SELECT source FROM sources").fetchall()
        source = json.loads(source_json) | {"location": str(outdated_collection.source_directory)}
        store.execute("UPDATE sources SET source = ?", [json.dumps(source)])
    mailbox = make_mbox(
        make_message("egret", 2), make_message("ibis", 3, {"notes.txt": "stork"}), make_message("crane", 4)
    )
    files = {"box.mbox": mailbox, "rooms.csv": "name,floor\nBoardroom,2\nCellar,3\n", "guide.adoc": "The plover"}
    collection_with_rules = outdated_collection.index_files(files).with_rules(RULES)
    assert list_searchable_words(collection_with_rules) == ["ibis", "stork", "cellar", "plover"]
    assert [hit["title"] for hit in collection_with_rules.search_hits("wader")] == ["Note 3"]
    assert "stork" in collection_with_rules.get("/cached", url="site/box.mbox/3/notes.txt").text
