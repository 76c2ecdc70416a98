"""Reading, validating and reloading the rules file."""

import pytest

from app.rules_file import RulesFile, read_rules
from indexer.errors import MicroGoogleError

RULES = """
synonyms = [["dorm", "residence hall"]]
hide = ["*/DRAFTS/*"]
banned_names = ["grey seals"]

[pins]
"parking permit" = ["site/decals.html"]

[weights]
"*/old/*" = 0.1
"""


@pytest.fixture
def rules_path(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(RULES)
    return path


def test_unchanged_file_is_not_read_again(rules_path, monkeypatch):
    rules_file = RulesFile(str(rules_path))
    monkeypatch.setattr("app.rules_file.read_rules", None)
    assert rules_file.get_rules().hide == ("*/DRAFTS/*",)


def test_equal_rules_have_equal_hashes(rules_path):
    first = read_rules(rules_path)
    second = read_rules(rules_path)
    assert first != second or hash(first) == hash(second)


def test_valid_edit_applies_immediately_and_invalid_edit_is_ignored(collection, caplog):
    with_rules = collection.index_files({"a.txt": "heron one", "b.txt": "heron two"}).with_rules('hide = ["/a.txt"]')
    assert with_rules.search_urls("heron") == ["b.txt"]
    edits = [('hide = ["*b.txt"]', "a.txt"), ("hide = [", "a.txt"), ("", "a.txt"), ('hide=["*a.*"]', "b.txt")]
    for rules_text, expected_url in edits:
        (with_rules.root / "rules.toml").write_text(rules_text)
        assert with_rules.search_urls("heron") == [expected_url]
    assert caplog.text.count("keeping the last valid rules") == 1


@pytest.mark.parametrize(
    ("rules_text", "expected_message"),
    [
        ("\nhide = [oops]", "line 2"),
        ("\nhide = [", "line 2"),
        ('\n\nhidden = ["*"]', "line 3: hidden is not a valid key"),
        ('hide = "*/a"', "line 1: hide must be a list"),
        ('synonyms = ["a", "b"]', "line 1: synonyms must be"),
        ('[weights]\n"a" = 1\n"*/b" = -1', r"line 3: \*/b must be a number"),
        ('[pins]\nhide = ["*/drafts/*"]', "line 2: hide must come before"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_error_message_names_the_line(rules_path, rules_text, expected_message, encoding):
    rules_path.write_text(rules_text, encoding)
    with pytest.raises(MicroGoogleError, match=expected_message):
        read_rules(rules_path)
