"""Stable numbers for the messages of a mailbox and for the rows of a table that have no id.

A member is first numbered by its position. It keeps that number when its neighbors are added, removed or reordered,
so a URL or a rule that contains the number still refers to the same member.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace


class NumberedMember(Struct, array_like=True, gc=False):
    """A message or a row. Its fields are stored by position, so their order must not change.

    Attributes:
        number: The number in the member's URL.
        content_hash: The hash of its content, or 0 if that is unknown.
        title_hash: The hash of its title, which identifies a row after an edit, or 0.
        is_replaceable: Whether an unmatched member in its position counts as an edited version of it.
    """

    number: int
    content_hash: int
    title_hash: int = 0
    is_replaceable: bool = False


class NumberingStore(Protocol):
    """Persists the members of each container between updates, under the container's key."""

    def load(self, container_key: str) -> list[NumberedMember]:
        """Return the members that were last saved for `container_key`, or an empty list."""

    def save(self, container_key: str, members: list[NumberedMember]) -> None:
        """Replace the members of `container_key`."""


def assign_numbers(store: NumberingStore, container_key: str, members: Sequence[NumberedMember]) -> list[int]:
    """Return the stable number of each of `members`, whose `number` fields are their current positions."""
    previous_members = store.load(container_key)
    matches: dict[int, int] = {}  # Maps an index in `members` to one in `previous_members`.
    _match_by_hash(members, previous_members, matches, attrgetter("content_hash"))
    _match_by_hash(members, previous_members, matches, attrgetter("title_hash"))
    _match_by_position(len(members), previous_members, matches)

    used_numbers = {member.number for member in previous_members}
    max_number = max(used_numbers, default=0)
    numbered_members = []
    for index, member in enumerate(members):
        if index in matches:
            number = previous_members[matches[index]].number
        elif member.number in used_numbers:
            number = max_number + 1
        else:
            number = member.number
        used_numbers.add(number)
        max_number = max(max_number, number)
        numbered_members.append(replace(member, number=number))

    # A removed member keeps its number, so that a rule about it never applies to a new member.
    matched_indices = set(matches.values())
    removed_members = [
        NumberedMember(member.number, member.content_hash)
        for index, member in enumerate(previous_members)
        if index not in matched_indices
    ]
    all_members = numbered_members + removed_members
    if all_members != previous_members:
        store.save(container_key, all_members)
    return [member.number for member in numbered_members]


def _match_by_hash(
    members: Sequence[NumberedMember],
    previous_members: list[NumberedMember],
    matches: dict[int, int],
    get_hash: Callable[[NumberedMember], int],
) -> None:
    """Add to `matches` the unmatched pairs that have the same nonzero hash, in order."""
    matched_indices = set(matches.values())
    candidates_by_hash: dict[int, deque[int]] = defaultdict(deque)
    unmatched_hashes = {get_hash(member) for index, member in enumerate(members) if index not in matches} - {0}
    for index, member in enumerate(previous_members):
        if index not in matched_indices and get_hash(member) in unmatched_hashes:
            candidates_by_hash[get_hash(member)].append(index)
    for index, member in enumerate(members):
        if index in matches:
            continue
        if candidates := candidates_by_hash.get(get_hash(member)):
            matches[index] = candidates.popleft()


def _match_by_position(member_count: int, previous_members: list[NumberedMember], matches: dict[int, int]) -> None:
    """Add to `matches` each unmatched member that is in the position of a missing replaceable one."""
    unmatched_indices = set(range(len(previous_members))) - set(matches.values())
    cursor = 0  # The index in `previous_members` that follows the last match.
    for index in range(member_count):
        if index not in matches:
            while cursor in unmatched_indices and not previous_members[cursor].is_replaceable:
                cursor += 1
            if cursor not in unmatched_indices:
                continue
            matches[index] = cursor
            unmatched_indices.remove(cursor)
        cursor = matches[index] + 1
