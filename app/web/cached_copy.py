"""The cached copy of a page: sanitized HTML with no scripts, styles or external resources, and with rewritten links."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote

import nh3
from markupsafe import Markup
from turbohtml import Element, Text

from app.request_schemas import PageRequest
from app.serializers import FIRST_MATCH_ANCHOR
from app.web.cached_markup import render_document_part
from indexer.analysis.analyzer import clean_text
from indexer.errors import NotFoundError
from indexer.ingest.readers.html import INVISIBLE_SELECTOR, get_base_url, parse_html
from indexer.ingest.readers.html_regions import NAVIGATION_SELECTOR
from indexer.ingest.sources.containers import normalize_member_name
from indexer.models import Page, make_site_tag
from indexer.search.backend import Backend, StoredPage, has_known_match, resolve_known_links
from indexer.search.highlighter import Highlighter, split_at_matches
from indexer.search.interpretation import interpret_query
from indexer.search.query import FilterTerm, QueryTerm
from indexer.urls import PLACEHOLDER_BASE_URL, resolve_link

# These would duplicate the landmarks of the page that contains the copy.
_LANDMARK_TAGS = ("nav", "header", "footer", "aside", "article")
_ALLOWED_TAGS = (nh3.ALLOWED_TAGS | {"section", "tfoot", "address"}) - {"img", "area", "map", *_LANDMARK_TAGS}
_ALLOWED_ATTRIBUTES = {
    "*": {"id", "lang", "dir"},
    "a": {"href", "name"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "ol": {"start"},
    "pre": {"tabindex"},
}
_MULTIPLE_MENU_ITEMS_SELECTOR = "a[href] ~ a[href], li ~ li, td ~ td"


class CachedCopy(NamedTuple):
    """The displayed part of a stored page, sanitized. Only a very long document has several parts."""

    markup: Markup
    part_number: int  # 1-based
    part_count: int
    attachments: list[tuple[str, str]]  # (name, link) for an email message; the link is empty if it is not indexed


def render_cached_copy(
    backend: Backend, stored_page: StoredPage, request: PageRequest, url_prefix: str, url_suffix: str
) -> CachedCopy:
    """Return the part of `stored_page` that `request` selects, sanitized and with the query's terms highlighted.

    Links to other cached copies start with `url_prefix` and end with the parameters in `url_suffix`.
    Raises NotFoundError if `request.page` is greater than the number of parts.
    """
    page = stored_page.page
    highlighter = _make_highlighter(backend, request, stored_page)
    part = render_document_part(stored_page, request.page, request.q, highlighter)
    if part.part_number > part.part_count:
        raise NotFoundError(f"the stored copy has only {part.part_count} {'part' if part.part_count == 1 else 'parts'}")

    def build_cached_url(url: str) -> str:
        return f"{url_prefix}/cached?url={quote(url)}{url_suffix}"

    document = parse_html(part.markup)
    base_url = get_base_url(document, page.base_url)
    body = document.remove(INVISIBLE_SELECTOR).select_one("body") or document
    _replace_images_with_text(body)
    _rewrite_links(body, base_url, backend, page, build_cached_url)
    _collapse_menus(body)
    _preserve_link_targets(body)
    for preformatted_block in body.select("pre"):
        preformatted_block.attrs["tabindex"] = "0"  # makes it scrollable by keyboard
    _highlight_matches(body, highlighter, page.language)
    sanitized_html = nh3.clean(
        body.inner_html,
        tags=_ALLOWED_TAGS,
        attributes=_ALLOWED_ATTRIBUTES,
        url_schemes={"http", "https"},
        link_rel="noreferrer",
    )
    attachments = _build_attachment_links(backend, page, part.attachment_names, build_cached_url, url_prefix)
    return CachedCopy(Markup(sanitized_html), part.part_number, part.part_count, attachments)


def _build_attachment_links(
    backend: Backend, message: Page, names: Sequence[str], build_cached_url: Callable[[str], str], url_prefix: str
) -> list[tuple[str, str]]:
    """Return `(name, link)` for `names`. A link is to a cached copy, or to a search within a table or archive."""
    attachments = []
    occurrences = Counter[str]()
    for name in map(normalize_member_name, names):
        occurrences[name] += 1
        url = f"{message.url}/{name}" if occurrences[name] == 1 else f"{message.url}/{occurrences[name]}/{name}"
        try:
            link = build_cached_url(backend.get_page(url).url)
        except NotFoundError:
            query = quote(f'site:"{url}"')
            has_indexed_members = has_known_match(backend, FilterTerm(make_site_tag(url)))
            link = f"{url_prefix}/search?q={query}" if has_indexed_members else ""
        attachments.append((name, link))
    return attachments


def _replace_images_with_text(body: Element) -> None:
    """Replace each SVG with its text and each image with its alt text, which the sanitizer would otherwise drop."""
    for svg in body.select("svg"):
        svg.replace_with(Text(f" {' '.join(svg.stripped_strings)} "))
    for image in body.select("img[alt]"):
        alt_text = image.attr("alt")
        image.replace_with(Element("i", None, [Text(f"[{alt_text}]")]) if alt_text else Text(""))


def _rewrite_links(
    body: Element, base_url: str, backend: Backend, page: Page, build_cached_url: Callable[[str], str]
) -> None:
    """Point each link at its target's cached copy, or else at its absolute web URL. Disable a link that has neither."""
    anchors = body.select("a[href]")
    hrefs = [anchor.attr("href") or "" for anchor in anchors]
    targets = [href.partition("#")[0] for href in hrefs]
    absolute_urls = {target: resolve_link(base_url, target) for target in targets if target}
    indexed_urls = resolve_known_links(backend, page.source, [url for url in absolute_urls.values() if url])
    for anchor, href, target in zip(anchors, hrefs, targets, strict=True):
        fragment = href.removeprefix(target)
        url = absolute_urls.get(target) or ""
        if url in indexed_urls:
            anchor.attrs["href"] = build_cached_url(indexed_urls[url]) + fragment
        elif url and not url.startswith(PLACEHOLDER_BASE_URL):
            anchor.attrs["href"] = url + fragment
        elif target:
            del anchor.attrs["href"]


def _collapse_menus(body: Element) -> None:
    """Wrap each menu in <details>. Without the site's styles it is a long list that displaces the content."""
    for menu in body.select(NAVIGATION_SELECTOR):
        if menu.select_one(_MULTIPLE_MENU_ITEMS_SELECTOR) and not menu.closest("details"):
            menu.wrap(Element("details")).insert(0, Element("summary", None, [Text("Menu")]))


def _preserve_link_targets(body: Element) -> None:
    """Keep the ids of elements that the sanitizer removes, because footnotes and tables of contents link to them."""
    for block in body.select(",".join([*_LANDMARK_TAGS, "main", "form", "fieldset"])):
        block.tag = "div"
    disallowed_elements = [element for element in body.select("[id]") if element.tag not in _ALLOWED_TAGS]
    for element in disallowed_elements:
        element.insert_before(Element("span", {"id": element.attr("id") or ""}))


def _make_highlighter(backend: Backend, request: PageRequest, stored_page: StoredPage) -> Highlighter:
    query = interpret_query(backend, request.q, operators=request.operators)
    query_terms = query.get_scoring_terms().values()
    # As in the search, the parts of a compound identifier match if the page lacks the whole identifier.
    subword_terms: list[QueryTerm] = []
    for term in query_terms:
        if term.subword_terms and term.text.lower() not in stored_page.text.lower():
            subword_terms.extend(QueryTerm(term.text, part) for part in term.subword_terms)
    return Highlighter([*query_terms, *subword_terms], backend.analyzer, query.get_highlighted_phrases())


def _highlight_matches(body: Element, highlighter: Highlighter, language: str) -> None:
    """Wrap each match in <mark>, and give the first visible one the id FIRST_MATCH_ANCHOR unless it is in use."""
    if not highlighter.term_count:
        return
    text_nodes = [node for node in body.descendants if isinstance(node, Text)]
    for node in text_nodes:
        text = clean_text(node.data)
        if matches := highlighter.find_matches(text, language):
            # Matches are at the odd indices.
            replacements = [
                Element("mark", None, [Text(fragment)]) if index % 2 else Text(fragment)
                for index, fragment in enumerate(split_at_matches(text, matches))
            ]
            node.replace_with(*replacements)
    if body.select_one(f"#{FIRST_MATCH_ANCHOR}"):
        return
    if first_match := body.select_one("mark:not(details *)"):
        first_match.attrs["id"] = FIRST_MATCH_ANCHOR
