"""The child processes of the crawling benchmark: python -m benchmarks.crawl_programs NAME ARGUMENT...

Each function imports its own dependencies, so that a timed process loads only what it uses.
"""

import sys
from pathlib import Path


def serve_directory(directory, port):
    """Serve the HTML files in `directory` from memory, so that the server takes little CPU from the crawlers."""
    from aiohttp import web

    files = {f"/{path.name}": path.read_bytes() for path in Path(directory).glob("*.html")}

    async def handle_request(request):
        status = 200 if request.path in files else 404
        return web.Response(body=files.get(request.path), status=status, content_type="text/html")

    app = web.Application()
    app.router.add_get("/{name:.*}", handle_request)
    web.run_app(app, host="127.0.0.1", port=int(port), access_log=None)


def crawl_into_store(start_url, store_path):
    """Fetch, parse and store a site with our crawler, without building an index."""
    from indexer.ingest.pipeline import ingest_source
    from indexer.ingest.sources.source import Options, Source
    from indexer.ingest.store.sqlite import open_store
    from indexer.progress import Progress
    from indexer.workers import WorkerPool

    with open_store(Path(store_path), "create") as store, WorkerPool() as workers:
        stats = ingest_source(store, Source(start_url, "site", 0, Options()), Options(delay=0), workers, Progress())
    assert stats.added_count > 1000


def crawl_with_scrapy(start_url, page_count_path):
    """Fetch and parse a site with Scrapy, and write the number of pages to `page_count_path`."""
    from scrapy import Spider
    from scrapy.crawler import CrawlerProcess
    from scrapy.linkextractors import LinkExtractor

    link_extractor = LinkExtractor(allow=f"^{start_url.rpartition('/')[0]}/")
    pages = {}

    class SiteSpider(Spider):
        name = "site"
        start_urls = (start_url,)

        def parse(self, response):
            pages[response.url] = (response.css("title::text").get(), response.xpath("string(//body)").get())
            yield from response.follow_all(link_extractor.extract_links(response))

    process = CrawlerProcess(
        {
            "LOG_ENABLED": False,
            "ROBOTSTXT_OBEY": True,
            "TELNETCONSOLE_ENABLED": False,
            "DOWNLOAD_DELAY": 0,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        }
    )
    process.crawl(SiteSpider)
    process.start()
    Path(page_count_path).write_text(str(len(pages)))


PROGRAMS = {"serve": serve_directory, "store": crawl_into_store, "scrapy": crawl_with_scrapy}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]](*sys.argv[2:])
