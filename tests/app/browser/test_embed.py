"""The search dialog on a static site, with MicroGoogle on another origin, both behind nginx with TLS."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from app.search_log import read_log
from tests.support.browser import find_accessibility_violations
from tests.support.collection import Collection
from tests.support.factories import make_random_text
from tests.support.requirements import find_program
from tests.support.servers import find_free_port, run_server, start_nginx, wait_until

# The host page's styles, which must not leak into the dialog.
CONFLICTING_CSS = "html { font-size: 40px } div, span, a, input, mark, microgoogle-search { letter-spacing: 9px }"

PAGE_TEMPLATE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width"><link rel="stylesheet" href="/site.css">
<script src="{search_url}/embed.js" defer></script>
<header><form role="search" action="{search_url}/search"><input name="q" aria-label="Search this site"></form></header>
<main><h1>{title}</h1>{body}<textarea aria-label="Notes"></textarea></main>"""

NGINX_TEMPLATE = """
ssl_certificate {directory}/certificate;
ssl_certificate_key {directory}/key;
server {{
  listen 127.0.0.1:{site_port} ssl;
  listen 127.0.0.1:{disallowed_port} ssl;
  root {site_directory};
  location = /wax0.html {{
    add_header Content-Security-Policy
      "default-src 'self' https://127.0.0.1:{proxy_port}; require-trusted-types-for 'script'";
  }}
}}
server {{
  listen 127.0.0.1:{proxy_port} ssl;
  location /find/ {{ proxy_pass {upstream_url}; }}
}}
"""


class Deployment(NamedTuple):
    """The URLs of the running servers, and the search log's path."""

    site_url: str
    disallowed_site_url: str  # The same site, on an origin that `--allow-origin` does not name.
    search_url: str
    log_path: Path


def make_site_files(search_url):
    """Return the files of a static site that embeds the search dialog from `search_url`."""
    guide_body = (
        f"<p>{make_random_text(0, 400)}</p>"
        '<h2 id="tides">Tide tables</h2><p>Spring tides &lt;b&gt; flood the quay.</p>'
        f"<p>{make_random_text(1, 400)}"
    )
    pages = {"index.html": ("Home", "<p>Welcome</p>"), "guide.html": ("Harbour guide", guide_body)}
    for kind, phrase in (("grey", "beach colony"), ("wax", "brass letters")):
        for n in range(6):
            title = make_random_text(f"{kind}{n}", 1)
            pages[f"{kind}{n}.html"] = (title, f"<p>We saw the {kind} seals by the {phrase}.</p>")

    files = {"site.css": CONFLICTING_CSS}
    for name, (title, body) in pages.items():
        files[name] = PAGE_TEMPLATE.format(title=title, body=body, search_url=search_url)
    return files


def create_certificate(directory):
    """Write a self-signed certificate for 127.0.0.1 and its key into `directory`."""
    command = [find_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*command, "-keyout", directory / "key", "-out", directory / "certificate"], check=True)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    """The static site and MicroGoogle, running behind nginx."""
    directory = tmp_path_factory.mktemp("embed")
    site_port = find_free_port()
    disallowed_port = find_free_port()
    proxy_port = find_free_port()
    site_url = f"https://127.0.0.1:{site_port}"
    search_url = f"https://127.0.0.1:{proxy_port}/find"
    log_path = directory / "log"
    collection = Collection(directory).index_files(make_site_files(search_url), base_url=site_url)
    create_certificate(directory)

    options = ["--public-url", f"{search_url}/", "--allow-origin", f"{site_url}/", "--log", log_path, "--plain"]
    with run_server("--index", collection.location, *options) as url:
        server_blocks = NGINX_TEMPLATE.format(
            directory=directory,
            site_directory=collection.source_directory,
            site_port=site_port,
            disallowed_port=disallowed_port,
            proxy_port=proxy_port,
            upstream_url=url.removesuffix("/find"),
        )
        with start_nginx(find_program("nginx"), directory, server_blocks, proxy_port):
            yield Deployment(site_url, f"https://127.0.0.1:{disallowed_port}", search_url, log_path)


@pytest.fixture
def open_site_page(open_page, deployment):
    """Like `open_page`, but for the static site, whose self-signed certificate it accepts."""

    def open_with_tls(path="/", base_url=deployment.site_url, **context_options):
        return open_page(path, base_url=base_url, ignore_https_errors=True, **context_options)

    return open_with_tls


@pytest.mark.parametrize(("color_scheme", "width"), [("light", 1200), ("dark", 380)])
def test_section_is_selectable_by_keyboard_and_logged(open_site_page, deployment, color_scheme, width):
    page = open_site_page(color_scheme=color_scheme, viewport={"width": width, "height": 700})
    page.keyboard.press("/")
    page.keyboard.type("spring tid", delay=30)
    expect(page.get_by_role("status")).to_have_text("1 result for “spring tid”")

    page.keyboard.press("ArrowDown")
    selected_option = page.get_by_role("option", selected=True)
    expect(selected_option).to_contain_text("Harbour guide › Tide tables")
    expect(selected_option).to_contain_text("<b> flood")
    expect(selected_option).to_have_css("letter-spacing", "normal")
    expect(selected_option).to_have_css("font-size", "15px")
    assert page.get_by_role("dialog").bounding_box()["width"] <= width
    assert not find_accessibility_violations(page)

    page.keyboard.press("Enter")
    page.wait_for_url(f"{deployment.site_url}/guide.html#tides")
    expect(page.locator("#tides")).to_be_in_viewport()

    def read_events():
        return {(event.kind, event.query) for event in read_log(deployment.log_path) if event.query.startswith("sp")}

    wait_until(lambda: read_events() == {("typing", "spring tid"), ("click", "spring tid")})


def test_site_search_box_opens_dialog_and_topic_filters_results(open_site_page):
    page = open_site_page("/wax0.html")
    page.get_by_label("Search this site").focus()
    page.keyboard.type("seals")
    expect(page.get_by_role("combobox")).to_have_value("seals")
    expect(page.get_by_role("option")).to_have_count(8)

    page.get_by_role("button", name="Wax seals (6)").click()
    expect(page.get_by_role("status")).to_have_text("6 results in Wax seals")
    assert all("brass" in text for text in page.get_by_role("option").all_inner_texts())
    assert not find_accessibility_violations(page)

    page.keyboard.press("Escape")
    expect(page.get_by_label("Search this site")).to_be_focused()

    # In a text field, "/" is not a shortcut, but Control+K is.
    page.get_by_label("Notes").press("/")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.press("Control+k")
    page.get_by_role("link", name="All results").click()
    expect(page.locator("h1")).to_have_text("12 results for seals")


def test_stale_response_is_discarded_and_enter_waits_for_the_latest(open_site_page, deployment):
    page = open_site_page()
    page.keyboard.press("/")
    page.get_by_role("combobox").fill("welcome")
    expect(page.get_by_role("option")).to_have_count(1)

    pending_routes = []
    page.route("**/api/search?*", lambda route: pending_routes.append(route))
    for query in ("seals", "tides"):
        with page.expect_request(f"**/api/search?q={query}*"):
            page.get_by_role("combobox").fill(query)

    pending_routes[0].continue_()
    page.wait_for_timeout(400)  # A discarded response causes no event to wait for.
    expect(page.get_by_role("option")).to_have_count(0)

    page.keyboard.press("Enter")
    pending_routes[-1].continue_()
    page.wait_for_url(f"{deployment.site_url}/guide.html#tides")


def test_disallowed_origin_is_rejected(open_site_page, deployment):
    page = open_site_page(base_url=deployment.disallowed_site_url)
    page.keyboard.press("/")
    page.keyboard.type("seals")
    expect(page.get_by_role("status")).to_have_text("The search server cannot be reached.")

    headers = {"Origin": deployment.disallowed_site_url, "Sec-Fetch-Site": "cross-site"}
    response = page.request.get(f"{deployment.search_url}/api/search?q=seals", headers=headers)
    assert response.status == 403
    assert "access-control-allow-origin" not in response.headers


def test_form_submits_to_plain_results_page_without_javascript(open_site_page):
    page = open_site_page(java_script_enabled=False)
    page.get_by_label("Search this site").fill("seals")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation", name="Topics")).to_contain_text("Grey seals")
    expect(page.get_by_label("TopN")).to_be_hidden()
    assert "similarity" not in page.locator("main").inner_text().lower()

    page.get_by_text("Options").click()
    expect(page.get_by_label("TopN")).to_be_visible()


def test_click_on_results_page_is_logged(open_site_page, deployment):
    def read_event_kinds():
        return [event.kind for event in read_log(deployment.log_path) if event.query == "quay"]

    page = open_site_page(f"{deployment.search_url}/search?q=quay")
    assert not find_accessibility_violations(page)

    page.get_by_role("link", name="Harbour guide").click()
    wait_until(lambda: read_event_kinds() == ["search", "click"])
