"""`create_app` applies a theme, a site name and a public URL."""

from app import create_app
from tests.support.markup import parse_html

THEME_FILES = {
    "theme.css": ":root { --accent: teal }",
    "logo.svg": "<svg/>",
    "notes.txt": "private",
    "templates/base.html": '{% extends "default/base.html" %}{% block footer %}Our footer{% endblock %}',
}


def test_theme_overrides_footer_logo_and_stylesheet_and_exposes_no_other_file(sample, tmp_path):
    (tmp_path / "templates").mkdir()
    for name, text in THEME_FILES.items():
        (tmp_path / name).write_text(text)
    client = create_app({"INDEX": sample.location, "NAME": "Wren <Search>", "THEME": tmp_path}).test_client()

    page = parse_html(client.get("/search?q=java"))
    logo_url = page.select_one(".brand img").attr("src")
    stylesheet_url = page.select("[rel=stylesheet]")[1].attr("href")

    assert page.select_one(".brand").text == "Wren <Search>"
    assert page.select_one("footer").text.strip() == "Our footer"
    assert client.get(logo_url, buffered=True).text == "<svg/>"
    assert "teal" in client.get(stylesheet_url, buffered=True).text
    assert client.get("/static/notes.txt").status_code == 404


def test_public_url_accepts_non_ascii_path(sample):
    client = create_app({"INDEX": sample.location, "PUBLIC_URL": "https://a.test/búsqueda/"}).test_client()
    assert client.get("/b%C3%BAsqueda/search?q=java").status_code == 200
