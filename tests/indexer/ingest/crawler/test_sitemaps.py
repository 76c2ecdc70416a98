"""The crawler discovers unlinked pages through sitemaps."""

import gzip

from indexer import limits
from tests.support.crawling import make_page, search_paths
from tests.support.servers import Website


def test_gzipped_child_sitemap_is_read_and_its_failure_removes_no_page(collection, website):
    xmlns = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    child_sitemap = f"<urlset {xmlns}><url><loc> {website.url}/unlinked </loc></url></urlset>"
    website.pages = {
        "/robots.txt": f"Sitemap: {website.url}/all.xml",
        "/all.xml": f"<sitemapindex {xmlns}><sitemap><loc>{website.url}/one.xml.gz</loc></sitemap></sitemapindex>",
        "/one.xml.gz": gzip.compress(child_sitemap.encode()),
        "/": "home",
        "/unlinked": make_page("unlinked"),
    }
    collection.update(website.url)
    assert search_paths(collection) == ["/unlinked"]
    website.pages["/one.xml.gz"] = (500, {}, "")
    collection.update()
    assert search_paths(collection) == ["/unlinked"]


def test_large_external_and_atom_sitemaps_are_read(collection, website):
    def make_sitemap(path, padding=""):
        return f"<urlset>{padding}<url><loc>{website.url}{path}</loc></url></urlset>"

    atom_entry = f'<entry><link rel="replies" href="{website.url}/replies"/><link href="{website.url}/c"/></entry>'
    with Website() as external_site:
        external_site.pages = {"/map.xml": make_sitemap("/b")}
        sitemap_urls = (
            f"{website.url}/big.xml",
            f"{external_site.url}/map.xml",
            f"{website.url}/feed",
            f"{website.url}/missing.xml",
        )
        website.pages = {
            "/robots.txt": "".join(f"Sitemap: {url}\n" for url in sitemap_urls),
            "/big.xml": make_sitemap("/a", " " * 27 * limits.MEGABYTE),
            "/feed": f'<feed xmlns="http://www.w3.org/2005/Atom">{atom_entry}</feed>',
            "/": "home",
        }
        website.pages |= {f"/{name}": f"listed {name}" for name in "abc"}
        stats = collection.update(website.url)
    assert len(collection.search_urls("listed")) == 3
    assert "missing.xml was not read: HTTP 404" in stats.notes[0]
