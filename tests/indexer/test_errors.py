"""Errors keep their message when they cross from a worker process."""

import pickle

import pytest

from indexer import errors


@pytest.mark.parametrize(
    "error",
    [
        errors.DamagedStoreError(),
        errors.DamagedIndexError("a file is missing"),
        errors.MissingRuntimeError(),
        errors.NewerFormatError("the index", 99),
        errors.OutdatedIndexError("search-index"),
        errors.ParseError("not valid JSON", "(line 3)"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_error_survives_pickling(error):
    restored = pickle.loads(pickle.dumps(error))
    assert type(restored) is type(error)
    assert str(restored) == str(error)
    assert vars(restored) == vars(error)
