"""The links and properties of an HTML page: anchors, <meta> tags, JSON-LD and breadcrumbs."""

import re
from contextlib import suppress

import msgspec
from turbohtml import Element, Text

from indexer.ingest.readers.directives import ROBOT_NAME, apply_refresh_directive, apply_robots_directives
from indexer.ingest.readers.document import Document
from indexer.urls import resolve_link

META_TAG_SELECTOR = "meta[content],link[rel~=canonical i]"
MAX_ANCHOR_TEXT_LENGTH = 100  # characters
MAX_PUBLICATION_TIME_COUNT = 2  # a page with more is a list of articles, which has no date of its own

_FOLLOWED_LINK_SELECTOR = ":is(a[href],area[href],frame[src],iframe[src],link[hreflang][href]):not([rel~=nofollow i])"
_NOFOLLOW_LINK_SELECTOR = "a[href][rel~=nofollow i]"
_UP_LINK_SELECTOR = ":is(link,a)[rel~=up i][href],a[accesskey=u i][href]"
_BREADCRUMB_LINK_SELECTOR = ":is([class*=breadcrumb i],[aria-label*=breadcrumb i]) a[href]:not([rel~=nofollow i])"
_PUBLICATION_TIME_SELECTOR = "time[pubdate],time[itemprop=datePublished],article header time"
# The prefixes of Dublin Core, Open Graph and Highwire Press property names.
_PROPERTY_PREFIX = re.compile(r"^(?:dc(?:terms)?[.:](?:date\.)?|(?:og:)?article:|citation_)")
# Captures a property name and a JSON string: its value, or the name of the object that is its value.
_JSON_LD_PROPERTY = re.compile(r'"(datePublished|author)"\s*:\s*(?:\[?\s*\{[^{}]*?"name"\s*:\s*)?("(?:[^"\\]|\\.)*")')


def read_links(root: Element, base_url: str, document: Document) -> dict[str, str]:
    """Set the links of `document`. Return the absolute URL of each followed link, by its href without fragment."""
    urls_by_href = _resolve_links(root.select(_FOLLOWED_LINK_SELECTOR), base_url)
    document.links = list(dict.fromkeys(urls_by_href.values()))
    document.nofollow_links = list(_resolve_links(root.select(_NOFOLLOW_LINK_SELECTOR), base_url).values())
    return urls_by_href


def _resolve_links(elements: list[Element], base_url: str) -> dict[str, str]:
    """Return the absolute URL for each distinct href or src of `elements`, without its fragment."""
    hrefs = [(element.attr("href") or element.attr("src") or "").partition("#")[0] for element in elements]
    urls_by_href = {}
    for href in dict.fromkeys(hrefs):
        if href and (url := resolve_link(base_url, href)):
            urls_by_href[href] = url
    return urls_by_href


def read_anchor_texts(body: Element, urls_by_href: dict[str, str], document: Document) -> None:
    """Set the anchor texts of `document`, and insert a space between adjacent links in `body`.

    `urls_by_href` is the result of `read_links`.
    """
    link_texts = []
    for link in body.select("a[href]"):
        text = link.text
        document.link_text_bytes += len(text.strip().encode())
        href, hash_sign, fragment = (link.attr("href") or "").partition("#")
        if len(text) <= MAX_ANCHOR_TEXT_LENGTH and href in urls_by_href:
            link_texts.append((urls_by_href[href] + hash_sign + fragment, text))
        # Adjacent links are separated only by CSS, which is not read.
        previous_node = link.previous_sibling
        if isinstance(previous_node, Element) and previous_node.tag == "a" and previous_node.text:
            link.insert_before(Text(" "))
    document.link_texts = list(dict.fromkeys(link_texts))


def find_parent_url(root: Element, base_url: str, page_url: str) -> str:
    """Return the target of the "Up" link, or else of the last breadcrumb other than `page_url`, or an empty string."""
    links = root.select(_UP_LINK_SELECTOR) or root.select(_BREADCRUMB_LINK_SELECTOR)
    for link in reversed(links):
        url = resolve_link(base_url, link.attr("href") or "")
        if url and url != page_url:
            return url
    return ""


def find_publication_properties(root: Element) -> list[tuple[str, str]]:
    """Return `(name, value)` for each author and publication date in JSON-LD and <time> elements."""
    json_ld = "".join(script.text for script in root.select("script[type='application/ld+json']"))
    properties = []
    for name, json_string in _JSON_LD_PROPERTY.findall(json_ld):
        with suppress(msgspec.DecodeError):
            properties.append((name, msgspec.json.decode(json_string, type=str)))
    time_elements = root.select(_PUBLICATION_TIME_SELECTOR)
    if len(time_elements) <= MAX_PUBLICATION_TIME_COUNT:
        properties += [("date", element.attr("datetime") or element.text) for element in time_elements]
    return properties


def read_meta_tags(tags: list[Element], base_url: str, document: Document) -> None:
    """Apply `tags`, which match META_TAG_SELECTOR, to `document`. Its links must have been read already."""
    robots_directives = []
    for tag in tags:
        name = tag.attr("name") or tag.attr("http-equiv") or tag.attr("property") or tag.attr("itemprop") or ""
        name = name.lower()
        content = tag.attr("content") or ""
        if tag.tag == "link":
            document.canonical = resolve_link(base_url, tag.attr("href") or "") or ""
        elif name in ("robots", ROBOT_NAME.lower()):
            robots_directives.append(content)
        elif name == "content-language":
            document.language = document.language or content
        elif name == "description":
            document.description = content
        elif name == "refresh":
            apply_refresh_directive(content, base_url, document)
        elif not name.endswith("title"):
            document.set_property(_PROPERTY_PREFIX.sub("", name), content)
    apply_robots_directives(",".join(robots_directives), document)
