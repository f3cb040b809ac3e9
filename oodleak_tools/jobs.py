"""A pass over a source, saved one chunk at a time so that it can resume."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import allocate
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing
from oodleak_tools.sources.layout import Example, Source
from oodleak_tools.sources.pixel_hash import pixel_hash
from oodleak_tools.sources.source import UNREADABLE, digest


def run_chunks(
    source: Source,
    chunks: dict[Path, list[int]],
    prepare: Callable[[list[Example]], Any],
    compute: Callable[[Any], dict[str, Any]],
    task: str,
) -> None:
    """Save `compute(prepare(examples))` to each .npz that is missing. `prepare` runs one chunk ahead."""

    def read(rows: list[int]) -> tuple[Any, dict[str, Any]]:
        examples, failed = {}, {}
        for row in rows:
            try:
                examples[row] = source.load(row)
            except UNREADABLE as error:
                failed[row] = f"it cannot be read ({type(error).__name__})"
        good = list(examples.values())
        record = {
            "rows": np.array(list(examples), dtype=np.int64),
            "digests": np.array([digest(example) for example in good], dtype=np.uint64),
            "pixel_hashes": np.array([pixel_hash(each) for each in good if not isinstance(each, str)], np.uint8),
            "failed": json.dumps(failed),
        }
        return prepare(good) if good else None, record

    files = [file for file in chunks if not file.exists()]
    with ThreadPoolExecutor(1) as reader:
        ahead = [reader.submit(read, chunks[file]) for file in files[:1]]
        for number in track(range(len(files)), task):
            ahead += [reader.submit(read, chunks[file]) for file in files[number + 1 : number + 2]]
            prepared, record = ahead.pop(0).result()
            arrays = compute(prepared) if len(record["rows"]) else {}
            with replacing(files[number]) as draft:
                np.savez(draft, **arrays, **record)


@dataclass(frozen=True)
class Records:
    """By source row: the digest and the perceptual hash of what was read, and why the rest was not."""

    digests: dict[int, int]
    pixel_hashes: dict[int, np.ndarray]  # empty for texts
    failed: dict[int, str]


def read_records(files: Iterable[Path]) -> Records:
    records = Records({}, {}, {})
    for file in files:
        with np.load(file) as chunk:
            rows = chunk["rows"].tolist()
            records.digests.update(zip(rows, chunk["digests"].tolist(), strict=True))
            records.pixel_hashes.update(zip(rows, chunk["pixel_hashes"], strict=False))
            records.failed.update((int(row), cause) for row, cause in json.loads(chunk["failed"].item()).items())
    return records


def in_order(batches: Iterable[tuple[np.ndarray, np.ndarray]], rows: pd.Index) -> np.ndarray:
    """Lay out batches of source rows and their values in the order of `rows`, every one of which must come."""
    gathered, count = np.empty((0, 0)), 0
    for numbers, values in batches:
        if not len(gathered):
            gathered = allocate(len(rows), values.shape[1])
        gathered[rows.get_indexer(pd.Index(numbers))] = values
        count += len(numbers)
    if count < len(rows):
        raise InputError(f"{len(rows) - count:,} of the {len(rows):,} examples could not be read.")
    return gathered
