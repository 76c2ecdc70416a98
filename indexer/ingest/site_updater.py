"""Updates a web source: crawls the site breadth first, and records each page in the store.

The frontier is never saved. A resumed crawl rebuilds it by following the links of the pages that it already stored.
"""

import asyncio
import time
from collections import deque
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from indexer import limits
from indexer.errors import SourceUnreachableError
from indexer.ingest import reasons
from indexer.ingest.crawler import traps
from indexer.ingest.crawler.fetcher import MAX_CONNECTIONS, AuthHeader, Fetcher, Request
from indexer.ingest.crawler.site import Site, fetch_robots, get_default_delay_seconds, get_url_origin, get_url_path
from indexer.ingest.crawler.soft_404 import Soft404Detector
from indexer.ingest.crawler.traps import PageSnapshot
from indexer.ingest.item_parser import parse_item, strip_entry_content
from indexer.ingest.outage import OUTAGE_CONFIG
from indexer.ingest.reasons import Problem, SkipReason, get_reason
from indexer.ingest.source_updater import FLUSH_INTERVAL_SECONDS, SourceUpdater, convert_worker_result
from indexer.ingest.sources.source import Item, Options
from indexer.ingest.store.entries import Entry
from indexer.ingest.store.parsed_document import Outline, ParsedText, decode_parsed

DEFAULT_MAX_PAGES = 100_000
MAX_RESUME_AGE_SECONDS = 24 * 3600
MAX_SITEMAP_NOTES = 5
_TASK_COUNT = MAX_CONNECTIONS + 2  # the extra tasks keep the connections busy while pages are parsed


class _CrawlTarget(NamedTuple):
    """A URL in the frontier, and how the crawl reached it."""

    url: str
    redirect_chain: tuple[str, ...] = ()  # the URLs that redirected to it, in order
    referrer: str = ""
    series_length: int = 0  # how many consecutive links between URLs of its pattern led to it
    is_linked_from_series: bool = False  # whether `referrer` has a positive `series_length`


def crawl_site(updater: SourceUpdater) -> None:
    """Crawl the source of `updater`, resuming its last crawl if that was interrupted recently."""
    source = updater.source
    if time.time() - source.crawl_started_at > MAX_RESUME_AGE_SECONDS:
        source.crawl_started_at = time.time()
        updater.store.put_source(source)
    updater.progress.start_step(f"Crawling {source.label}")
    try:
        asyncio.run(_SiteCrawler(updater).run())
    finally:
        updater.flush()


class _SiteCrawler:
    """The state of one crawl."""

    # These are set as the crawl starts.
    _fetcher: Fetcher
    _site: Site
    _soft_404_detector: Soft404Detector

    def __init__(self, updater: SourceUpdater) -> None:
        self._updater = updater
        self._source = updater.source
        self._options = updater.source.options
        self._crawl_id = updater.source.crawl_started_at
        self._pagination_detector = traps.PaginationTrapDetector(self._probe_url)
        self._link_loop_detector = traps.LinkLoopDetector()
        self._home_url = ""  # the start URL after its redirects
        self._seen_urls: set[str] = set()
        self._current_level: deque[_CrawlTarget] = deque()
        self._next_level: deque[_CrawlTarget] = deque()
        self._page_budget = self._options.max_pages or DEFAULT_MAX_PAGES

    async def run(self) -> None:
        """Crawl until the frontier is empty, or --depth or --max-pages is reached."""
        start_url = self._source.location
        for url in list(self._updater.previous_pages):
            if problem := self._check_patterns(url):
                self._updater.withdraw_page(url, problem)
        auth_header = AuthHeader.from_environment(start_url) if self._updater.sends_auth_header else None
        delay_seconds = get_default_delay_seconds(start_url) if self._options.delay is None else self._options.delay
        self._fetcher = Fetcher(delay_seconds, auth_header)
        flush_task = asyncio.create_task(self._flush_periodically())
        try:
            await self._seed_frontier(start_url)
            await self._crawl_levels()
        finally:
            flush_task.cancel()
            await self._fetcher.close()
        for url in set(self._soft_404_detector.list_soft_404_urls()) - {self._home_url}:
            self._record_skipped_url(url, reasons.SOFT_404)
        self._record_unvisited_urls()

    async def _flush_periodically(self) -> None:
        """Save pages even while the server stalls, which is when a crawl is most likely to be killed."""
        while True:
            await asyncio.sleep(FLUSH_INTERVAL_SECONDS)
            self._updater.flush()

    async def _seed_frontier(self, start_url: str) -> None:
        """Fetch the start page, set the crawl's scope, and enqueue the page's links and the sitemaps' URLs."""
        entry = await self._fetch_start_page(start_url)
        scope_url = self._site.scope_url
        self._home_url = entry.key
        self._soft_404_detector = Soft404Detector(scope_url, self._probe_url)
        self._check_start_page(entry)
        self._source.scope_url = scope_url
        if scope_url.rstrip("/") != start_url.rstrip("/"):
            self._updater.stats.notes.append(f"stayed under {scope_url}")
        if entry.indexed:
            self._page_budget -= 1
        if entry.outline:
            snapshot = _create_snapshot(entry)
            # The detector must record the home page, but its result is ignored: that page is always retained.
            await self._soft_404_detector.is_soft_404(entry.key, snapshot)
            self._follow_links(_CrawlTarget(entry.key), snapshot)
        if self._options.depth != 0 and get_reason(entry.problem) is not SkipReason.ROBOTS_TXT:
            await self._enqueue_sitemap_urls()

    async def _fetch_start_page(self, start_url: str) -> Entry:
        """Follow the redirects of `start_url`, which alone may move the crawl to another host, and set `_site`."""
        url = start_url
        robots_by_origin = {}
        redirect_chain: list[str] = []
        has_delay_override = self._options.delay is not None
        for _ in range(limits.MAX_REDIRECTS + 1):
            origin = get_url_origin(url)
            if origin not in robots_by_origin:
                robots_by_origin[origin] = await fetch_robots(self._fetcher, url, has_delay_override=has_delay_override)
            self._site = Site.from_start_url(start_url, url, robots_by_origin[origin])
            if origin not in map(get_url_origin, redirect_chain):
                self._withdraw_disallowed_pages(origin)
            self._seen_urls.add(url)
            if not self._site.is_allowed(url):
                return self._updater.record_entry(Entry(url, problem=reasons.BLOCKED_BY_ROBOTS_TXT))
            entry = self._record_entry(await self._load_entry(url, is_redirect_loop=url in redirect_chain))
            if not entry.redirect or (entry.outline and not self._site.get_in_scope_url(entry.redirect)):
                return entry
            redirect_chain.append(url)
            url = entry.redirect
        raise SourceUnreachableError(f"{start_url} redirects more than {limits.MAX_REDIRECTS} times")

    def _withdraw_disallowed_pages(self, origin: str) -> None:
        """Withdraw the stored pages on `origin` that its robots.txt now disallows."""
        for url in list(self._updater.previous_pages):
            if get_url_origin(url) == origin and not self._site.is_allowed(url):
                self._updater.withdraw_page(url, reasons.BLOCKED_BY_ROBOTS_TXT)
                self._record_skipped_url(url, reasons.BLOCKED_BY_ROBOTS_TXT)

    def _check_start_page(self, entry: Entry) -> None:
        """If the start page did not load, raise SourceUnreachableError, or add a note if the crawl can continue."""
        if get_reason(entry.problem) is not SkipReason.HTTP_ERROR and (entry.outline or entry.indexed):
            return
        message = f"{entry.key}: {entry.problem}"
        is_transient = entry.failed or entry.indexed
        # If the source had pages, the crawl continues: they may still exist, or may have been withdrawn.
        had_pages = self._updater.previous_pages or self._updater.stats.removed_count
        if is_transient or not had_pages:
            public_message = f"the start page: {entry.problem.summary}" if entry.problem else ""
            raise SourceUnreachableError(message, public_message)
        self._updater.stats.notes.append(message)

    async def _enqueue_sitemap_urls(self) -> None:
        listing = await self._site.fetch_sitemaps(self._fetcher)
        for url in listing.page_urls:
            self._enqueue_target(_CrawlTarget(url), self._next_level)
        for url, problem in islice(listing.failed_sitemaps.items(), MAX_SITEMAP_NOTES):
            self._updater.stats.notes.append(f"the sitemap {url} was not read: {problem}")
        if listing.failed_sitemaps:  # the pages that only a failed sitemap lists may still exist
            self._enqueue_previous_pages()
        if listing.has_html_response:
            await self._soft_404_detector.probe_directory(self._site.scope_url)

    async def _crawl_levels(self) -> None:
        """Visit the frontier one depth level at a time."""
        depth = 0
        self._recheck_unreached_pages()
        while self._next_level and self._page_budget and depth != self._options.depth:
            self._current_level = self._next_level
            self._next_level = deque()
            depth += 1
            await asyncio.gather(*(self._drain_current_level() for _ in range(_TASK_COUNT)))
            self._recheck_unreached_pages()

    def _recheck_unreached_pages(self) -> None:
        """Enqueue the previous pages if the crawl is about to end without reaching most of them.

        A maintenance page links to nothing, so each page is requested directly before so many are removed.
        """
        if self._next_level:
            return
        previous_urls = self._updater.previous_pages.keys()
        unreached_count = len(previous_urls - self._seen_urls)
        if len(self._seen_urls) == 1 or unreached_count > OUTAGE_CONFIG.max_unreached_fraction * len(previous_urls):
            self._enqueue_previous_pages()

    def _enqueue_previous_pages(self) -> None:
        for url in list(self._updater.previous_pages):
            self._enqueue_target(_CrawlTarget(url), self._next_level)

    async def _drain_current_level(self) -> None:
        while self._current_level and self._page_budget:
            await self._visit_target(self._current_level.popleft())

    async def _visit_target(self, target: _CrawlTarget) -> None:
        """Load and record one URL, and enqueue its redirect or its links."""
        self._page_budget -= 1  # reserved before any await, so that concurrent tasks cannot exceed the limit
        if trap := await self._pagination_detector.detect_trap(target.url, target.referrer, target.series_length):
            entry = Entry(target.url, problem=trap)
        else:
            entry = await self._load_entry(target.url, is_redirect_loop=target.url in target.redirect_chain)
        snapshot = _create_snapshot(entry) if entry.outline and not entry.redirect else None
        if snapshot and entry.indexed and await self._soft_404_detector.is_soft_404(target.url, snapshot):
            entry = Entry(target.url, problem=reasons.SOFT_404)
            snapshot = None
        saved_entry = self._record_entry(entry)
        if not saved_entry.indexed:
            self._page_budget += 1
        if saved_entry.redirect:
            self._follow_redirect(target, saved_entry.redirect)
        elif saved_entry.outline:
            if not snapshot or entry.failed:
                snapshot = _create_snapshot(saved_entry)
            self._follow_links(target, snapshot)

    async def _load_entry(self, url: str, *, is_redirect_loop: bool) -> Entry:
        """Return the entry for `url`: the stored one if it is still current, and otherwise a newly fetched one.

        `is_redirect_loop` means that redirects have led back to `url`, perhaps to test for cookie support.
        """
        stored_entry = None if is_redirect_loop else self._updater.get_stored_entry(url)
        if stored_entry and self._is_from_this_crawl(stored_entry):
            return stored_entry
        request = Request(url, accepts_cookies=is_redirect_loop, text_suffixes=self._options.text_suffix or ())
        if stored_entry and _can_revalidate(stored_entry, self._options):
            item = await self._fetcher.fetch(replace(request, change_token=stored_entry.change_token))
        else:
            item = await self._fetcher.fetch(request)
        if stored_entry and get_reason(item.problem) is SkipReason.NOT_MODIFIED:
            new_directives = item.robots
            if not new_directives:
                return stored_entry
            item = await self._fetcher.fetch(request)
            item.robots = item.robots or new_directives
        return await self._parse_item(item.apply_options(self._options))

    def _is_from_this_crawl(self, entry: Entry) -> bool:
        """Return whether this crawl stored `entry` before an interruption, and need not fetch it again."""
        # --include and --exclude may have changed since the interruption.
        was_filtered = get_reason(entry.problem) in reasons.PATTERN_REASONS
        return entry.crawl_id == self._crawl_id and not entry.failed and not was_filtered

    async def _parse_item(self, item: Item) -> Entry:
        if item.problem:  # there is no content, so no worker is needed
            return parse_item(item)
        future = self._updater.workers.submit(parse_item, [item], self._options.get_parse_timeout())
        results = await asyncio.wrap_future(future)
        return convert_worker_result(item, results[0])

    async def _probe_url(self, url: str) -> PageSnapshot | None:
        """Fetch a synthetic `url` for a detector without recording it. Return None if there is no page."""
        if not self._site.get_in_scope_url(url) or self._check_fetchable(url):
            return None
        entry = await self._parse_item(await self._fetcher.fetch(Request(url)))
        if entry.failed:
            raise SourceUnreachableError(str(entry.problem))
        return _create_snapshot(entry) if entry.outline and not entry.redirect else None

    def _follow_redirect(self, target: _CrawlTarget, location: str) -> None:
        """Enqueue `location`, to which `target` redirects, at the current depth, or record why it is skipped."""
        redirect_chain = (*target.redirect_chain, target.url)
        if len(redirect_chain) > limits.MAX_REDIRECTS:
            self._record_skipped_url(target.url, reasons.TOO_MANY_REDIRECTS)
            return
        if location in redirect_chain:
            self._seen_urls.discard(location)
        redirected_target = target._replace(url=location, redirect_chain=redirect_chain)
        is_in_scope = self._enqueue_target(redirected_target, self._current_level)
        if not is_in_scope:
            problem = Problem(SkipReason.REDIRECT, "redirects out of the site", f"to {location}")
            self._record_skipped_url(target.url, problem)

    def _follow_links(self, target: _CrawlTarget, snapshot: PageSnapshot) -> None:
        """Pass `snapshot`, the page at `target`, to the trap detectors, and enqueue its new links at the next depth."""
        is_in_series = target.series_length > 0
        if is_in_series:
            self._pagination_detector.observe_page(target.url, snapshot)
        elif target.is_linked_from_series:
            self._pagination_detector.observe_page(target.referrer, snapshot)
        url_pattern = traps.get_url_pattern(target.url)
        looping_links = self._link_loop_detector.find_looping_links(target.url, snapshot)
        for link in snapshot.links:
            if link in self._seen_urls:
                continue
            if link not in looping_links:
                series_length = target.series_length + 1 if traps.get_url_pattern(link) == url_pattern else 0
                linked_target = _CrawlTarget(
                    link, referrer=target.url, series_length=series_length, is_linked_from_series=is_in_series
                )
                self._enqueue_target(linked_target, self._next_level)
            elif link not in self._updater.current_states:
                self._record_skipped_url(link, traps.LINK_LOOP)

    def _enqueue_target(self, target: _CrawlTarget, queue: deque[_CrawlTarget]) -> bool:
        """Append `target` to `queue` if it is new and may be fetched. Return whether it is in the crawl's scope."""
        url = self._site.get_in_scope_url(target.url)
        if url and target.redirect_chain and target.url.startswith("https:"):
            url = target.url  # part of an http site may have moved to https
        if url and url not in self._seen_urls:
            self._seen_urls.add(url)
            if problem := self._check_fetchable(url):
                self._record_skipped_url(url, problem)
            else:
                queue.append(target._replace(url=url))
        return url is not None

    def _check_fetchable(self, url: str) -> Problem | None:
        """Return the problem that forbids fetching `url`, or None."""
        if trap := traps.detect_url_trap(url):
            return trap
        if not self._site.is_allowed(url):
            return reasons.BLOCKED_BY_ROBOTS_TXT
        return reasons.EXCLUDED if self._is_excluded(url) else None

    def _check_patterns(self, url: str) -> Problem | None:
        """Return a problem if --include or --exclude rejects `url`. It may still be fetched for its links."""
        if self._is_excluded(url):
            return reasons.EXCLUDED
        return self._options.check_patterns(get_url_path(url))

    def _is_excluded(self, url: str) -> bool:
        path_and_query = url[len(get_url_origin(url)) :]
        return self._options.is_excluded(path_and_query) or self._options.is_excluded(get_url_path(url))

    def _record_entry(self, entry: Entry) -> Entry:
        """Record a visited page, without its text if the patterns reject it, and return the saved entry."""
        if entry.outline and not entry.failed and (problem := self._check_patterns(entry.key)):
            entry = strip_entry_content(entry, problem)
        entry.crawl_id = self._crawl_id
        self._updater.progress.advance()
        return self._updater.record_entry(entry)

    def _record_skipped_url(self, url: str, problem: Problem) -> None:
        self._updater.record_entry(Entry(url, problem=problem))

    def _record_unvisited_urls(self) -> None:
        """Record the URLs that remain in the frontier, and the option that stopped the crawl."""
        unvisited_targets = [*self._current_level, *self._next_level]
        if not unvisited_targets:
            self._source.stopped_by_option = ""
            return
        option = "--depth" if self._page_budget else "--max-pages"
        self._source.stopped_by_option = option
        self._updater.stats.notes.append(f"stopped at {option}, with {len(unvisited_targets)} more URLs queued")
        for target in unvisited_targets:
            self._record_skipped_url(target.url, Problem(SkipReason.OVER_LIMIT, f"beyond {option}"))


def _create_snapshot(entry: Entry) -> PageSnapshot:
    """Return the text and links of a parsed `entry`. Its canonical URL counts as a link."""
    outline = decode_parsed(entry.outline, Outline)
    blocks = decode_parsed(entry.text, ParsedText).blocks
    links = [*outline.links, outline.canonical] if outline.canonical else outline.links
    return PageSnapshot([outline.title, *blocks], links)


def _can_revalidate(entry: Entry, options: Options) -> bool:
    """Return whether a conditional request may be sent for `entry`, so that a 304 response reuses it."""
    # A 304 response need not repeat an X-Robots-Tag that still applies, so a page that had one is fetched in full.
    if not entry.digest or entry.robots:
        return False
    # A page is also fetched in full if `options` could change how it is parsed.
    reason = get_reason(entry.problem)
    if options.date_order and reason is SkipReason.AMBIGUOUS:
        return False
    if options.ocr and reason in reasons.OCR_REASONS:
        return False
    media_type_with_encoding = Item("", media_type=entry.media_type).apply_options(options).media_type
    return media_type_with_encoding == entry.media_type
