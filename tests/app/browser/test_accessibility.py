"""Every page is accessible, fits the viewport and obeys the content security policy."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE_VIEWPORT, find_accessibility_violations, get_scroll_width
from tests.support.servers import run_server

MAX_TAB_PRESSES = 30
PAGE_PATHS = [
    "/",
    "/search?q=parking",
    "/search?q=parking&topic=1&details=true&explain=true&cluster=buckshot",
    "/search?q=campus&cluster=none&rank=hubs&page=2",
    "/search?q=parkingg",
    "/search?q=java&restarts=0",
    "/search?q=court&site=crawl_data/athletics",
    "/browse?topic=1",
    "/similar?url=crawl_data/index.html",
    "/cached?url=crawl_data/parking/decals-prices.html&q=decal",
    "/compare?q=java",
    "/status",
    "/help",
    "/nowhere",
]


@pytest.mark.parametrize(("color_scheme", "width"), [("light", 1280), ("dark", 360)])
def test_pages_pass_axe_fit_viewport_and_load_no_external_resource(open_page, sample_url, color_scheme, width):
    # axe injects a script, which the cached copy's content security policy forbids.
    page = open_page("/", color_scheme=color_scheme, viewport={"width": width, "height": 800}, bypass_csp=True)
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))

    for path in PAGE_PATHS:
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
        assert not find_accessibility_violations(page)
        assert get_scroll_width(page) <= width, path

    assert all(url.startswith(sample_url) for url in requested_urls)


def test_pages_cause_no_content_security_policy_violation(open_page):
    page = open_page("/")
    console_messages = []
    page.on("console", lambda message: console_messages.append(message.text))

    for path in PAGE_PATHS:
        page.goto(path)

    # Chromium logs the intended 400 and 404 responses too.
    assert [message for message in console_messages if "status of 40" not in message] == []


def test_search_and_drilldown_work_by_keyboard_without_javascript(open_page):
    page = open_page("/", java_script_enabled=False)
    expect(page.get_by_role("searchbox")).to_be_focused()

    page.keyboard.type("java\n")
    expect(page).to_have_title("21 results for java - MicroGoogle")
    expect(page.get_by_role("heading", level=1)).to_contain_text("21 results")

    focused_topic = page.locator(".topics a:focus")
    for _ in range(MAX_TAB_PRESSES):
        page.keyboard.press("Tab")
        if focused_topic.count():
            break
    label = focused_topic.inner_text().rsplit(maxsplit=1)[0]
    page.keyboard.press("Enter")
    expect(page.locator(".breadcrumbs [aria-current]")).to_have_text(label)


def test_theme_passes_axe_in_dark_mode_and_wide_logo_fits_phone(open_page, sample, tmp_path):
    (tmp_path / "theme.css").write_text(":root { --accent: #7a0019; }")
    (tmp_path / "logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="600" height="100"/>')

    with run_server("--index", sample.location, "--theme", tmp_path) as url:
        for path in ("/", "/search?q=java"):
            page = open_page(path, base_url=url, color_scheme="dark", bypass_csp=True, viewport=PHONE_VIEWPORT)
            assert not find_accessibility_violations(page)
            assert page.locator(".brand").bounding_box()["height"] < 90
            assert get_scroll_width(page) <= PHONE_VIEWPORT["width"]
