"""Seeded records of council minutes, with dates, fields and links."""

import random

from tests.support.factories import make_random_text

RECORD_COUNT = 130
AUTHORS = ("Ada Okafor", "Okafor", "Li Wei", "li wei", "")
SUBJECTS = ("harbour dredging silt barge", "library opening hours shelves", "school meals kitchen menu")


def _iter_minutes():
    rng = random.Random(5)
    for number in range(RECORD_COUNT):
        date = f"{rng.randint(2017, 2021)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        subject = SUBJECTS[number % len(SUBJECTS)]
        yield {
            "id": f"m{number}",
            "title": f"{subject.split()[0].title()} {make_random_text(number, 1)}",
            "text": f"The budget for {subject}. {make_random_text(number, 6)}",
            "links": [f"m{rng.randrange(RECORD_COUNT)}" for _ in range(2)],
            "author": rng.choice(AUTHORS),
            "date": date if number % 10 else "",
            "tags": rng.sample(["draft", "final", "public works"], rng.randint(0, 2)),
            "Cost Centre": rng.choice(["North", "South"]),
        }


MINUTES = {record["id"]: record for record in _iter_minutes()}


def select_ids(predicate):
    """Return the sorted ids of the records for which `predicate` is true."""
    return sorted(record_id for record_id, record in MINUTES.items() if predicate(record))
