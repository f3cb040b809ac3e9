"""Run a source through a backbone into a bundle, one saved chunk at a time."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.models.backbones import Backbone, Inputs, describe, load_backbone
from oodleak_core.sets import bundle as bundles
from oodleak_core.sets import sources
from oodleak_core.sets.errors import InputError, listing
from oodleak_core.sets.progress import track

CHUNK_ROWS = 128  # the most work that an interruption loses
CPU_BATCH_ROWS = 8  # larger batches fall out of the cache, and run slower
TEST_SHARE = 1 / 3  # of a source that has no train and test parts of its own
UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Job:
    """Everything besides the source that decides a bundle's features."""

    model: str
    size: int | None = None
    train_rows: int | None = None
    test_rows: int | None = None
    seed: int = 0
    full_precision: bool = False
    half: bool = False


def embed(source: sources.Source, job: Job, out: Path, provenance: dict[str, Any]) -> bundles.Bundle:
    """Make the bundle `out`, or finish it. Its manifest lists the examples that were skipped."""
    unlabelled = source.rows[source.rows["part"].notna() & source.rows["label"].isna()]
    skipped = dict.fromkeys(unlabelled["name"], "it has no label")
    rows = _choose_rows(source, job)
    _check_folder(out, ticket := json.dumps({**asdict(job), "source": source.stamp}))
    backbone = load_backbone(job.model, source.is_text, job.size, job.full_precision)
    work = out / UNFINISHED
    work.mkdir(parents=True, exist_ok=True)
    (work / "job.json").write_text(ticket)

    order = rows.index.tolist()
    if source.is_text:  # texts of like length waste the least on padding
        order.sort(key=lambda row: len(str(source.load(row))))
    chunks = {work / f"{at}.npz": order[at : at + CHUNK_ROWS] for at in range(0, len(order), CHUNK_ROWS)}
    _run(source, backbone, {file: chunk for file, chunk in chunks.items() if not file.exists()})

    skipped |= _assemble(rows, list(chunks), out, np.float16 if job.half else np.float32)
    made = {"device": describe(backbone.device), "precision": str(backbone.dtype).removeprefix("torch.")}
    provenance = {**provenance, "model": job.model, "size": job.size, "seed": job.seed, **made}
    bundles.write_manifest(out, {"provenance": provenance, "skipped": skipped})
    shutil.rmtree(work)
    return bundles.read_bundle(out)


def _choose_rows(source: sources.Source, job: Job) -> pd.DataFrame:
    """Split and sample within each class, so that class proportions are kept."""
    rows = source.rows.dropna(subset=["label", "part"]).sample(frac=1, random_state=job.seed)
    if rows["label"].nunique() < 2:
        raise InputError("A bundle needs two or more classes: one folder a class, or a label column.")

    def place_in_class(table: pd.DataFrame) -> pd.Series:
        groups = table.groupby("label")["name"]
        return (groups.cumcount() + 0.5) / groups.transform("size")

    if (rows["part"] == "").all():
        rows["part"] = np.where(place_in_class(rows) < TEST_SHARE, "test", "train")
    parts = []
    for part, most in (("train", job.train_rows), ("test", job.test_rows)):
        table = rows[rows["part"] == part]
        if table.empty:
            raise InputError(f"The source has no labelled rows for the {part} part.")
        parts.append(table.loc[place_in_class(table).sort_values(kind="stable").index[:most]].sort_index())
    return pd.concat(parts)


def _check_folder(out: Path, ticket: str) -> None:
    begun = out / UNFINISHED / "job.json"
    if begun.exists():
        if begun.read_text() != ticket:
            raise InputError(
                f"{out} holds an unfinished run of another source, model or option. "
                "Repeat that command to finish it, or choose another --out."
            )
    elif out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Choose another --out, or remove it first.")


def _run(source: sources.Source, backbone: Backbone, chunks: dict[Path, list[int]]) -> None:
    batch = CPU_BATCH_ROWS * (4 if source.is_text else 1) if backbone.device.type == "cpu" else CHUNK_ROWS

    def read(chunk: list[int]) -> tuple[list[Inputs], dict[str, Any]]:
        examples, failed = {}, {}
        for row in chunk:
            try:
                examples[row] = source.load(row)
            except sources.UNREADABLE as error:
                failed[source.rows.at[row, "name"]] = f"it cannot be read ({type(error).__name__})"
        good = list(examples.values())
        record = {
            "rows": np.array(list(examples), dtype=np.int64),
            "digests": np.array([sources.digest(example) for example in good], dtype=np.uint64),
            "failed": json.dumps(failed),
        }
        return [backbone.prepare(good[at : at + batch]) for at in range(0, len(good), batch)], record

    files = list(chunks)
    with ThreadPoolExecutor(1) as reader:
        ahead = [reader.submit(read, chunks[file]) for file in files[:1]]
        for number in track(range(len(files)), "Embedding"):
            ahead += [reader.submit(read, chunks[file]) for file in files[number + 1 : number + 2]]
            batches, record = ahead.pop(0).result()
            features = [backbone.features(inputs) for inputs in batches]
            unfinished = files[number].with_suffix(".part.npz")
            np.savez(unfinished, features=np.concatenate(features or [np.empty((0, 0))]), **record)
            unfinished.replace(files[number])


def _assemble(rows: pd.DataFrame, files: list[Path], out: Path, dtype: type) -> dict[str, str]:
    """Write the features and rows from the chunks, and return the examples that failed."""
    failed: dict[str, str] = {}
    digests: dict[int, int] = {}
    width = 0
    for file in files:
        with np.load(file) as chunk:
            failed |= json.loads(chunk["failed"].item())
            digests |= dict(zip(chunk["rows"].tolist(), chunk["digests"].tolist(), strict=True))
            width = width or chunk["features"].shape[1]
    rows = rows[rows.index.isin(list(digests))]
    if rows["part"].nunique() < 2:
        raise InputError(f"Too few examples could be read. These failed: {listing(failed)}.")

    features = np.lib.format.open_memmap(out / bundles.FEATURES, "w+", dtype, (len(rows), width))
    for file in files:
        with np.load(file) as chunk, np.errstate(over="ignore"):
            values = chunk["features"].astype(dtype).reshape(-1, width)
            if not np.isfinite(values).all():
                raise InputError("The model's features overflow. Use --full-precision, and drop --half.")
            features[rows.index.get_indexer(chunk["rows"])] = values
    features.flush()
    table = rows.assign(digest=np.array([digests[row] for row in rows.index], dtype=np.uint64))
    table[["part", "label", "name", "digest"]].to_parquet(out / bundles.ROWS, index=False, compression="zstd")
    return failed
