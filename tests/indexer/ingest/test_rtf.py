"""The properties of RTF files."""

import pytest

from indexer.ingest.readers.office.rtf import read_rtf


@pytest.mark.parametrize(("code_page", "escaped_letter"), [(1252, "e9"), (10000, "8e")])
def test_title_is_decoded_in_the_declared_code_page(code_page, escaped_letter):
    source = rf"{{\rtf1\ansi\ansicpg{code_page}{{\info{{\title Caf\'{escaped_letter} menu}}}}Soup\par}}"
    assert read_rtf(source.encode()).title == "Café menu"
