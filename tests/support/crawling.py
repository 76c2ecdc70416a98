"""Responses for a `Website`, and a search helper for crawled collections."""

from tests.support.factories import make_html, make_links, make_random_text

NOT_FOUND = (404, {}, "")
NOINDEX_META = '<meta name="robots" content="noindex">'


def make_redirect(location):
    """Return a permanent redirect to `location`."""
    return 301, {"Location": location}, ""


def make_page(title, body=""):
    """Return a page with the word "page", random text that depends on `title`, and the markup in `body`."""
    return make_html(title, f"page {make_random_text(title, 10)} {body}")


def make_site(page_count, head=""):
    """Return `page_count` pages by path: "/", which links to the others, then "/p0", "/p1" and so on.

    Each page has `head` in its head, and contains "heron" and `make_random_text(path, 10)`.
    """
    paths = [f"/p{number}" for number in range(page_count - 1)]
    pages = {}
    for path in ("/", *paths):
        links = make_links(*paths) if path == "/" else ""
        pages[path] = make_html(f"Page {path}", f"<p>heron {make_random_text(path, 10)}</p>{links}", head)
    return pages


def search_paths(collection, query="page"):
    """Return the sorted URL paths, with query strings, of the hits for `query` and of their duplicates."""
    urls = []
    for hit in collection.search_hits(query):
        urls += [hit["url"], *hit["duplicates"]]
    return sorted("/" + url.split("/", 3)[3] for url in urls)
