"""Actions on, and queries of, a MicroGoogle page that Playwright has opened."""

from axe_playwright_python.sync_playwright import Axe

PHONE_VIEWPORT = {"width": 360, "height": 740}


def click_and_wait(page, locator):
    """Click `locator`, and wait until the next page has loaded."""
    with page.expect_navigation():
        locator.click()


def submit_query(page, query):
    """Enter `query` in the search box, press Enter, and wait until the next page has loaded."""
    page.locator("[name=q]").fill(query)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def get_hit_urls(page, container="main"):
    """Return the displayed URL of each hit within the element that the selector `container` matches."""
    return page.locator(f"{container} .hit > .hit-source cite").all_inner_texts()


def get_result_count(page):
    """Return the result count in the page's heading."""
    return int(page.locator("h1").inner_text().split()[0].replace("No", "0"))


def get_scroll_width(page):
    """Return the document's width in pixels, including any horizontal overflow."""
    return page.evaluate("document.documentElement.scrollWidth")


def find_accessibility_violations(page):
    """Return axe's report of each accessibility violation on the page, or "" if there is none."""
    results = Axe().run(page)
    if not results.violations_count:
        return ""
    return f"{results.violations_count} violations at {page.url}\n{results.generate_report()}"
