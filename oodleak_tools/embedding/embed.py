"""Run a source through a backbone into a bundle, fine-tuning it if asked. An interrupted run resumes."""

import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets import bundle as bundles
from oodleak_core.sets.arrays import allocate
from oodleak_core.sets.sampling import sample_by_class, with_parts
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import replacing, save
from oodleak_core.support.wording import listing
from oodleak_tools.backbones.loading import Backbone, describe, load_backbone
from oodleak_tools.jobs import read_records, run_chunks
from oodleak_tools.sources.previews import save_previews
from oodleak_tools.sources.source import OOD_PARTS, UNREADABLE, Example, Source, stamp
from oodleak_tools.training import finetune
from oodleak_tools.training.cut import Cut
from oodleak_tools.training.options import Training

CHUNK_ROWS = 128  # the most work that an interruption loses
CPU_BATCH_ROWS = 8  # larger batches fall out of the cache, and run slower
UNFINISHED = "unfinished"
SPLIT_NAMES = {"train": "fit", "test": "id_test", "ood_test": "ood_test", "ood_val": "ood_val"}
Batches = Iterable[tuple[np.ndarray, np.ndarray]]  # source rows, and their features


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
    training: Training | None = None
    left_out: tuple[tuple[str, ...], ...] = ()  # a further model is trained without each group of classes

    def ticket(self, source: Source) -> str:
        options = {
            key: value for key, value in asdict(self).items() if self.training or key not in ("training", "left_out")
        }
        return json.dumps({**options, "source": stamp})


def embed(source: Source, job: Job, out: Path, provenance: dict[str, Any], previews: bool = False) -> dict[str, str]:
    """Write a bundle to `out`, and the split too if the source has OOD parts. Returns why examples were skipped."""
    rows, skipped = _choose_rows(source, job)
    classes = tuple(sorted(rows.loc[rows["part"] == "train", "label"].dropna().unique()))
    groups = list(dict.fromkeys([(), *(bundles.find_classes(names, classes) for names in job.left_out)]))
    _check_folder(out, job.ticket(source))
    backbone = load_backbone(job.model, source.is_text, job.size, job.full_precision, trainable=bool(job.training))
    cut = job.training and Cut(backbone, job.training.blocks, backbone.prepare(_some_examples(source, rows)))
    work = out / UNFINISHED
    (made := work / "made").mkdir(parents=True, exist_ok=True)
    save(work / "job.json", job.ticket(source))

    if cut:
        is_train = rows["part"] == "train"
        train_files, test_files = (
            finetune.cache_batches(cut, source, rows.index[mask].tolist(), work / name, job.seed)
            for name, mask in (("train", is_train), ("test", ~is_train))
        )
        files = train_files + test_files
    else:
        files = _run(source, backbone, rows, work)
    digests, failed = read_records(files)
    rows = rows[rows.index.isin(list(digests))]
    rows = rows.assign(digest=np.array([digests[row] for row in rows.index], dtype=np.uint64))
    if not {"train", "test"} <= set(rows["part"]):
        raise InputError(f"Too few examples could be read. These failed: {listing(failed)}.")

    dtype = np.float16 if job.half else np.float32
    own = rows[rows["part"].isin(["train", "test"])]
    is_bundle = bool(own["label"].notna().all()) and len(classes) > 1
    details = {"model": job.model, "size": job.size, "seed": job.seed, "device": describe(backbone.device)}
    provenance = {**provenance, **details, "precision": str(backbone.dtype).removeprefix("torch.")}
    manifest: dict[str, Any] = {"provenance": provenance, "skipped": skipped | failed}
    if not (made / bundles.FEATURES).exists():
        features = _gathered(finetune.tail_features(cut.tail(), files) if cut else _saved(files), rows)
        _write_split(made, rows, features, {"trained_on": provenance.get("trained_on")})
        bundles.write_features(made / bundles.FEATURES, [features[: len(own)]], dtype)
    if cut and job.training:
        labels = rows.loc[rows["part"] == "train", "label"]
        for number, left_out in enumerate(groups):
            features_file, layer_file = (made / name for name in bundles.variant_files(number))
            if features_file.exists():
                continue
            kept = labels[~labels.isin(left_out)]
            tuned = finetune.fine_tune(cut, train_files, kept, job.training, job.seed, work / f"model-{number}")
            features = _gathered(finetune.tail_features(tuned.tail, files), rows)
            if not left_out:
                layer = {"head_weight": tuned.weight, "head_bias": tuned.bias, "trained_on": tuned.classes}
                _write_split(made, rows, features, layer)
            bundles.write_features(layer_file, [np.column_stack([tuned.weight, tuned.bias])], np.float32)
            bundles.write_features(features_file, [features[: len(own)]], dtype)
        depth = {"blocks": cut.depth or "all", "of": len(cut.blocks), "epochs": job.training.epochs}
        provenance["fine_tuning"] = {**depth, "learning_rate": finetune.learning_rate(cut, job.training)}
        manifest |= {"fine_tuned_without": groups, "opening_features": "fine-tuned"}

    for file in made.glob("[!.]*" if is_bundle else bundles.SPLIT):
        file.replace(out / file.name)
    if is_bundle:
        bundles.write_rows(out / bundles.ROWS, own)
        bundles.write_manifest(out, manifest)
        if previews:
            save_previews(bundles.read_bundle(out), source, out / bundles.PREVIEWS)
    shutil.rmtree(work)
    return skipped | failed


def _choose_rows(source: Source, job: Job) -> tuple[pd.DataFrame, dict[str, str]]:
    """Split and sample within each class, so that class proportions are kept. Train rows come first, then test rows."""
    rows = source.rows.dropna(subset="part")
    is_ood = rows["part"].isin(OOD_PARTS)
    needs_labels = not is_ood.any() or job.training or rows.loc[~is_ood, "label"].nunique() > 1
    unlabelled = rows[rows["label"].isna() & ~is_ood & bool(needs_labels)]
    rows = with_parts(rows.drop(unlabelled.index).sample(frac=1, random_state=job.seed))
    if needs_labels and rows["label"].nunique() < 2:
        raise InputError("A bundle needs two or more classes: one folder a class, or a label column (--label-column).")
    parts = []
    for part, most in (("train", job.train_rows), ("test", job.test_rows)):
        if (table := rows[rows["part"] == part]).empty:
            raise InputError(f"The source has no labelled rows for the {part} part.")
        parts.append(sample_by_class(table, most))
    for _, table in rows[rows["part"].isin(OOD_PARTS)].groupby(["part", "set"]):
        parts.append(sample_by_class(table, job.test_rows))
    return pd.concat(parts), dict.fromkeys(unlabelled["name"], "it has no label")


def _check_folder(out: Path, ticket: str) -> None:
    begun = out / UNFINISHED / "job.json"
    if begun.exists():
        if begun.read_text() != ticket:
            raise InputError(
                f"{out} holds an unfinished run of another source, model or option. "
                "Repeat that command to finish it, or choose another --out."
            )
    elif out.exists() and (out.is_file() or any(file.is_file() and file.name[0] != "." for file in out.rglob("*"))):
        raise InputError(f"{out} exists and is not empty. Choose another --out, or remove it first.")


def _some_examples(source: Source, rows: pd.DataFrame) -> list[Example]:
    for row in rows.index:
        try:
            return [source.load(row)] * 2
        except UNREADABLE:
            continue
    raise InputError("None of the source's examples could be read.")


def _run(source: Source, backbone: Backbone, rows: pd.DataFrame, work: Path) -> list[Path]:
    order = rows.index.tolist()
    if source.is_text:  # texts of like length waste the least on padding
        order.sort(key=lambda row: len(str(source.load(row))))
    chunks = {work / f"{at}.npz": order[at : at + CHUNK_ROWS] for at in range(0, len(order), CHUNK_ROWS)}
    batch = CPU_BATCH_ROWS * (4 if source.is_text else 1) if backbone.device.type == "cpu" else CHUNK_ROWS
    run_chunks(
        source,
        chunks,
        lambda examples: [backbone.prepare(examples[at : at + batch]) for at in range(0, len(examples), batch)],
        lambda batches: {"features": np.concatenate([backbone.features(inputs) for inputs in batches])},
        "Embedding",
    )
    return list(chunks)


def _saved(files: list[Path]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for file in files:
        with np.load(file) as chunk:
            if len(chunk["rows"]):
                yield chunk["rows"], chunk["features"]


def _gathered(batches: Batches, rows: pd.DataFrame) -> np.ndarray:
    features = np.empty((0, 0))
    for numbers, values in batches:
        features = features if len(features) else allocate(len(rows), values.shape[1])
        features[rows.index.get_indexer(numbers)] = values
    return features


def _write_split(folder: Path, rows: pd.DataFrame, features: np.ndarray, model: dict[str, Any]) -> None:
    """If the source has OOD parts, save them with its train and test parts as a split."""
    if "ood_test" not in set(rows["part"]):
        return
    parts: dict[str, Any] = {key: np.asarray(value) for key, value in model.items() if value is not None}
    for part, places in rows.groupby("part").indices.items():
        name, table = SPLIT_NAMES[str(part)], rows.iloc[places].fillna({"label": ""})
        parts[name] = features[places[0] : places[-1] + 1]
        columns = {"labels": "label", "ids": "name"} | ({"sets": "set"} if name == "ood_test" else {})
        parts |= {f"{name}_{field}": table[column].to_numpy(dtype=str) for field, column in columns.items()}
    with replacing(folder / bundles.SPLIT) as draft:
        np.savez(draft, **parts)
