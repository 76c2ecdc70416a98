"""How boolean settings are parsed from the environment."""

import pytest

from app.settings import Settings
from indexer.errors import MicroGoogleError


@pytest.mark.parametrize(("value", "expected"), [("on", True), ("TRUE", True), ("off", False), ("0", False)])
def test_boolean_setting_accepts_common_spellings(monkeypatch, value, expected):
    monkeypatch.setenv("MICROGOOGLE_PLAIN", value)
    assert Settings.from_config({}).plain is expected


def test_boolean_setting_rejects_other_values(monkeypatch):
    monkeypatch.setenv("MICROGOOGLE_PLAIN", "please")
    with pytest.raises(MicroGoogleError, match="MICROGOOGLE_PLAIN must be true or false"):
        Settings.from_config({})
