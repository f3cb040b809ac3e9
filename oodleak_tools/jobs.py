"""A pass over a source, saved one chunk at a time so that it can resume."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing
from oodleak_tools.sources.source import UNREADABLE, Example, Source, digest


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
                failed[source.rows.at[row, "name"]] = f"it cannot be read ({type(error).__name__})"
        good = list(examples.values())
        record = {
            "rows": np.array(list(examples), dtype=np.int64),
            "digests": np.array([digest(example) for example in good], dtype=np.uint64),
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


def read_records(files: Iterable[Path]) -> tuple[dict[int, int], dict[str, str]]:
    """The digest of each source row that was read, and the cause for each name that was not."""
    digests: dict[int, int] = {}
    failed: dict[str, str] = {}
    for file in files:
        with np.load(file) as chunk:
            failed |= json.loads(chunk["failed"].item())
            digests |= dict(zip(chunk["rows"].tolist(), chunk["digests"].tolist(), strict=True))
    return digests, failed
