"""A text file's characters, in any encoding that Excel or Windows saves, and its JSON."""

import gzip
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import charset_normalizer

from oodleak_core.support.errors import InputError, check_size
from oodleak_core.support.wording import listing

# The first that fits is used. Left to choose, the library takes a short Western text for Baltic, or UTF-8 for Western.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    data = bytearray()
    check_size(path, path.stat().st_size)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        while block := stream.read(2**24):
            data += block
            check_size(path, len(data))
    readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    decoded = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")
    return str(decoded)


def parse_json(text: str, name: str) -> Any:
    def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):  # Python would keep only the last
            check_distinct(name, "key", (key for key, _ in pairs))
        return found

    return json.loads(text, object_pairs_hook=as_dict)


def check_distinct(file: str, noun: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file} has more than one {noun} called {listing(repeated)}.")
