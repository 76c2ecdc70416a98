"""Similar pages that state different facts are not collapsed as duplicates."""

from tests.support.factories import make_html, make_random_text


def make_contact_page(facts):
    return make_html("Contact us", f"<p>{make_random_text(1, 150)}</p><p>{facts}</p>")


def test_similar_pages_with_different_facts_are_separate_hits(new_collection):
    files = {
        "north.html": make_contact_page("North campus, phone 555 0101, fee 20"),
        "south.html": make_contact_page("South campus, phone 555 0202, fee 35"),
        "south-again.html": make_contact_page("South campus, phone 555 0202, fee 35</p><p>Last updated 1 May 2019"),
    }
    hits = new_collection().index_files(files).search_hits("campus")
    assert sorted(len(hit["duplicates"]) for hit in hits) == [0, 1]


def test_rows_with_same_value_in_different_columns_are_separate_hits(collection):
    collection.index_files({"a.csv": "name,debit,credit\nRefund,250,\nRefund,,250\n"})
    assert len(collection.search_urls("refund")) == 2
