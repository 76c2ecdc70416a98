"""A smoke test in the system's Firefox, through Selenium, since Playwright drives only its own Firefox build."""

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.support.requirements import find_program


@pytest.fixture
def firefox():
    """A WebDriver for headless Firefox."""
    options = webdriver.FirefoxOptions()
    options.binary_location = find_program("firefox-esr", "firefox")
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(find_program("geckodriver"))) as driver:
        driver.implicitly_wait(10)
        yield driver


def test_completion_drilldown_cached_copy_and_browsing(firefox, sample_url):
    def find_element(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    firefox.get(sample_url)
    find_element("[name=q]").send_keys("jav")
    firefox.find_element(By.XPATH, "//*[@id='mg-completions']//li[normalize-space()='java']").click()
    assert len(firefox.find_elements(By.CSS_SELECTOR, ".top-hits .hit")) == 5

    find_element(".topics").find_element(By.PARTIAL_LINK_TEXT, "Java coffee").click()
    assert "Java coffee" in find_element("h2.selected-topic").text

    firefox.get(firefox.find_element(By.LINK_TEXT, "Cached").get_attribute("href"))
    assert "<mark" in firefox.page_source

    firefox.get(sample_url)
    find_element(".collection-topics h3 a").click()
    assert find_element(".breadcrumbs").is_displayed()
