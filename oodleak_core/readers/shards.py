"""Shards that the numbers in the others' names show to be missing."""

import re
from collections.abc import Iterable
from itertools import islice

from oodleak_core.readers.naming import file_words, role_of
from oodleak_core.support.wording import listing

# The Hub may add a hash to each shard's name. Four padded digits are how it numbers the shards that it converts.
COUNTED = re.compile(r"(?P<before>.*?)(?P<number>\d{1,6})(?P<of>[-_. ]?of[-_. ]?(?P<total>\d{1,6}))(-[0-9a-f]+\b)?")
NUMBERED = re.compile(r"(?P<before>.*(?<![a-z])(shard|part|chunk|batch|rank)[-_. ]?)(?P<number>\d+)")
PADDED = re.compile(r"(?P<before>.*\D|)(?P<number>0\d{3,5})(?=\.[a-z.]+$)")
REPEATS = re.compile(r".*(fold|seed|run|trial|split|epoch|class|classes)[-_. ]?")  # fold 1 of 5 is whole by itself
MOST_NAMED = 5


def missing_shards(names: Iterable[str]) -> dict[str, str]:
    """For each series with a gap, what an answer calls the gap, and what is missing."""
    series: dict[tuple[str, int], set[int]] = {}
    patterns: dict[tuple[str, str | None], str] = {}
    for name in map(str.lower, names):
        found = COUNTED.match(name) or NUMBERED.match(name) or PADDED.match(name)
        if found and not REPEATS.fullmatch(found["before"]):
            parts, after = found.groupdict(), name[found.end() :]
            pattern = f"{found['before']}#{parts.get('of', '')}{after}"
            if "total" not in parts:  # `part1_cats` and `part2_dogs` are one series
                pattern = patterns.setdefault((found["before"], role_of(file_words(after))), pattern)
            series.setdefault((pattern, int(parts.get("total", 0))), set()).add(int(found["number"]))
    gaps = {}
    for (pattern, total), numbers in series.items():
        absent = (number for number in _expected(pattern, numbers, total) if number not in numbers)
        if first_absent := list(islice(absent, MOST_NAMED + 1)):
            which = f"number{'s' if first_absent[1:] else ''} {listing(first_absent, MOST_NAMED)}"
            gaps[f"{pattern} (missing shards)"] = f"The shards {pattern} lack {which}. Add what is missing."
    return gaps


def _expected(pattern: str, numbers: set[int], total: int) -> range:
    """Shards count from 0 or from 1. Numbers that lie far apart are offsets or sizes, as in `batch256`."""
    if total:
        start = 1 if total in numbers and 0 not in numbers else 0
        return range(start, start + total)
    has_neighbours = any(number + 1 in numbers for number in numbers)
    is_called_a_part = re.search(r"(shard|part|chunk).?#", pattern) is not None
    if has_neighbours or (max(numbers) < 10 and (len(numbers) > 1 or is_called_a_part)):
        return range(1, max(numbers))
    return range(0)
