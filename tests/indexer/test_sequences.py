"""Lazy and disk-backed sequences behave like lists."""

import pytest

from indexer.sequences import DiskBackedList, MappedSequence


def make_disk_backed_list(items):
    sequence = DiskBackedList(str)
    for item in items:
        sequence.append(item)
    return sequence


@pytest.mark.parametrize("is_mapped", [False, True])
def test_indexing_and_slicing_match_list(is_mapped):
    if is_mapped:
        sequence = MappedSequence(str.lower, make_disk_backed_list(["", "A", "AA"]))
    else:
        sequence = make_disk_backed_list(["", "a", "aa"])
    assert len(sequence) == 3
    assert list(sequence) == ["", "a", "aa"]
    assert sequence[1] == "a"
    assert sequence[-1] == "aa"
    assert sequence[1:9] == ["a", "aa"]
    assert sequence[3:] == []
    assert sequence[::-2] == ["aa", ""]
    with pytest.raises(IndexError):
        sequence[3]


def test_appends_and_reads_can_be_interleaved():
    sequence = DiskBackedList(bytes)
    expected = [bytes([index]) * (index * 100) for index in range(120)]
    for index, item in enumerate(expected):
        sequence.append(item)
        assert sequence[index // 2] == expected[index // 2]
    expected_pairs = list(zip(expected, reversed(expected), strict=True))
    assert list(zip(sequence, reversed(sequence), strict=True)) == expected_pairs
