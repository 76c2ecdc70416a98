"""Fixtures that drive Chromium through Playwright."""

import pytest
from playwright.sync_api import sync_playwright

from tests.support.requirements import find_program

ACTION_TIMEOUT_MILLISECONDS = 10_000


@pytest.fixture(scope="module")
def browser():
    """A headless Chromium."""
    executable = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=["--disable-background-networking", "--disable-component-update"]
        )


@pytest.fixture
def open_page(browser, sample_url):
    """A function that opens `path` in a new browser context. `base_url` defaults to the sample site's server."""
    contexts = []

    def open_in_new_context(path, base_url=sample_url, **context_options):
        context = browser.new_context(base_url=base_url, **context_options)
        contexts.append(context)
        page = context.new_page()
        page.set_default_timeout(ACTION_TIMEOUT_MILLISECONDS)
        page.goto(path)
        return page

    yield open_in_new_context
    for context in contexts:
        context.close()
