"""Tests of the compressed packs in which the store holds page bodies."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.factories import make_html, make_random_text

SHARED_MARKUP = f"<script>{make_random_text(0, 1500)}</script>"  # about 5 KB when compressed


def make_site(page_count):
    return {
        f"{n}.html": make_html(f"Page {n}", f"{SHARED_MARKUP}<p>{make_random_text(n + 1, 20)}</p>")
        for n in range(page_count)
    }


def test_shared_markup_is_compressed_across_pages(collection):
    collection.index_files(make_site(60))
    with closing(sqlite3.connect(f"{collection.location}/store.sqlite")) as connection:
        (stored_bytes,) = connection.execute("SELECT sum(length(body)) FROM bodies").fetchone()
    assert stored_bytes < 60 * 1000


@pytest.mark.slow
def test_removing_page_erases_its_body_and_preserves_rest_of_pack(collection):
    files = make_site(30) | {"large.txt": make_random_text(99, 60_000)}
    removed_word = make_random_text(8, 1)
    collection.index_files(files)
    assert collection.has_text_on_disk(removed_word)

    (collection.source_directory / "7.html").unlink()
    del files["7.html"]
    collection.update(collection.source_directory)
    assert not collection.has_text_on_disk(removed_word)
    backend = collection.index.get_backend()
    assert {name: backend.get_stored_page(f"site/{name}").body.decode() for name in files} == files
