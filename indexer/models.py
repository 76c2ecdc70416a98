"""The data types that all of `indexer` shares (Page, Section and Content), and their site, type and title tags.

A *tag* is an indexed token, such as `type:pdf`, that a filter matches exactly.
The structs are serialized as arrays, so the order of their fields is part of the index format.
"""

from urllib.parse import unquote

from msgspec import Struct

from indexer.urls import is_web_url, strip_scheme

# A `site:` filter matches path prefixes that have fewer segments than this, and the full path.
MAX_SITE_FILTER_DEPTH = 8
# The anchor of the sections that hold a record's field values.
FIELDS_ANCHOR = "fields"

_KIND_ALIASES = {
    "htm": "html",
    "markdown": "md",
    "mdx": "md",
    "text": "txt",
    "word": "docx",
    "mail": "eml",
    "mbox": "eml",
    "csv": "record",
    "tsv": "record",
    "json": "record",
    "jsonl": "record",
    "ndjson": "record",
}


class Page(Struct, array_like=True, gc=False):
    """The metadata of one indexed document."""

    url: str
    title: str
    short_title: str  # the title without the site name
    public_url: str  # the public URL; empty if the app serves the document itself
    kind: str  # the document type, such as "html", "pdf" or "record"
    media_type: str = ""
    digest: str = ""  # the hash under which the page store has the document's bytes
    source: str = ""  # the label of its source
    base_url: str = ""  # the URL against which its links resolve
    no_archive: bool = False  # whether the publisher forbids showing a cached copy
    root: str = ""  # the host or directory that contains its source
    directory: str = ""  # its directory under `root`
    language: str = ""  # empty if unknown, in which case the collection's language applies
    chapter: str = ""  # the title of its parent page
    date: str = ""  # an ISO day, month or year, such as 2019-06-30, 2019-06 or 2019
    fields: dict[str, list[str]] = {}  # values by lowercase field name, such as "author"
    chapter_rule_targets: list[str] = []  # the `rule_targets` of its parent page
    source_paths: list[str] = []  # see Provenance; empty for a crawled page
    numbered_url: str = ""  # see Provenance
    identifier: str = ""  # see Document

    @property
    def rule_targets(self) -> list[str]:
        """The strings that a URL pattern in the rules file is matched against.

        They are the page's URLs, and each directory and container that it came from, down to its own file.
        """
        targets = [self.url, self.numbered_url]
        for path in self.source_paths:
            scheme_length = path.index("://") + len("://") if is_web_url(path) else 0
            targets.extend(path[:end] for end in range(scheme_length, len(path)) if path[end] == "/")
            targets.append(path)
            if self.kind == "record" and self.identifier:
                # This is the record's URL while another record has the same id.
                targets.append(f"{path}/{self.identifier}")
        return list(dict.fromkeys(filter(None, targets)))


class Section(Struct, array_like=True, gc=False):
    """The unit of indexing: the text under one heading, or one passage of that text if it is long."""

    text: str  # one line per block
    headings: list[str] = []  # the heading path, outermost first
    anchor: str = ""  # the URL fragment that opens the page at this section
    repeated_spans: list[tuple[int, int]] = []  # the (start, end) character ranges of text that many pages share


class Content(Struct, array_like=True, gc=False):
    """Everything that is indexed for one page."""

    page: Page
    sections: list[Section]  # at least one
    link_texts: list[str] = []  # the anchor texts of inbound links
    link_text_fraction: float = 0  # the fraction of its own text that is inside links
    keywords: str = ""  # text that is searchable but not displayed: its description, tags and path
    is_in_series: bool = False  # whether other titles differ from its own only in numbers, as in release notes
    fragment_inlink_counts: dict[
        str, int
    ] = {}  # by anchor, the bit length of the number of pages that link to it: 3 means 4 to 7

    @property
    def text(self) -> str:
        """The text of all sections, concatenated."""
        return "".join([section.text for section in self.sections])


def make_site_tag(site: str) -> str:
    """Return the tag of the pages on the host or under the path `site`, ignoring its scheme, case and "www."."""
    normalized_site = unquote(strip_scheme(site.strip())).lower().removeprefix("www.").rstrip("/")
    return f"site:{normalized_site}"


def make_type_tag(kind: str) -> str:
    """Return the tag of the pages of one document type. `kind` may be an alias or a file extension."""
    name = kind.strip().lower().lstrip(".")
    return "type:" + _KIND_ALIASES.get(name, name)


def make_title_tag(normalized_title: str) -> str:
    """Return the tag of the pages whose normalized title is exactly `normalized_title`."""
    return f"title:{normalized_title}"


def make_site_and_type_tags(page: Page) -> list[str]:
    """Return the sorted tags of every `site:` and `type:` filter that `page` matches."""
    urls = {page.url, page.numbered_url, page.public_url}
    file_url, _, line_number = page.url.rpartition(":")
    if page.kind == "record" and line_number.isdigit():  # A record without an id has the URL FILE:LINE.
        urls.add(file_url)
    urls.discard("")

    tags = {make_type_tag(page.kind)}
    for url in urls:
        tags.update(f"site:{site}" for site in _list_matching_sites(url))
    return sorted(tags)


def _list_matching_sites(url: str) -> list[str]:
    """Return the `site:` values that match `url`: its host, parent domains, and path prefixes with or without host."""
    url_without_query = url.partition("?")[0]
    host, *path_segments = make_site_tag(url_without_query).removeprefix("site:").split("/")
    hostname = host.partition(":")[0]
    domains = [hostname.split(".", depth)[-1] for depth in range(hostname.count(".") + 1)]
    sites = [host, *domains]
    for depth in range(1, len(path_segments) + 1):
        if depth < MAX_SITE_FILTER_DEPTH or depth == len(path_segments):
            path = "/".join(path_segments[:depth])
            sites += [path, f"/{path}", f"{host}/{path}"]
    return sites
