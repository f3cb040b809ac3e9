"""Run a source through a backbone into a bundle or a split, fine-tuning it if asked. An interrupted run resumes."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets import bundle as bundles
from oodleak_core.sets.ledger import Ledger, as_json
from oodleak_core.sets.model import Model
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import save
from oodleak_tools.backbones.loading import Backbone, describe, load_backbone
from oodleak_tools.embedding import selection
from oodleak_tools.embedding.job import TICKET, Job, check_folder
from oodleak_tools.embedding.outputs import Outputs
from oodleak_tools.jobs import in_order, read_records, run_chunks
from oodleak_tools.sources.layout import Source
from oodleak_tools.sources.previews import save_previews
from oodleak_tools.training.finetune import tail_features
from oodleak_tools.training.tuner import Cached, Tuner

CHUNK_ROWS = 128  # the most work that an interruption loses
CPU_BATCH_IMAGES, CPU_BATCH_TEXTS = 8, 32  # larger batches fall out of the cache, and run slower


@dataclass(frozen=True)
class Embedding:
    """What became of a source."""

    inputs: Ledger
    skipped: dict[str, str]  # why, by the example's name


def embed(source: Source, job: Job, out: Path, provenance: dict[str, Any], previews: bool = False) -> Embedding:
    every_row = selection.select_rows(source, job)
    rows = selection.in_set_order(every_row)
    classes = selection.fit_classes(rows)
    if job.training and len(classes) < 2:
        raise InputError("Fine-tuning needs two or more classes in the train part.")
    groups = list(dict.fromkeys([(), *(bundles.find_classes(names, classes) for names in job.left_out)]))
    check_folder(out, ticket := job.ticket(source, rows))
    example = selection.first_example(source, rows)
    tuner = job.training and Tuner.load(job.model, job.size, job.full_precision, job.training, job.seed, example)
    backbone = tuner.cut.backbone if tuner else load_backbone(job.model, source.is_text, job.size, job.full_precision)
    work = out / bundles.UNFINISHED
    (made := work / "made").mkdir(parents=True, exist_ok=True)
    save(work / TICKET, ticket)

    if tuner:
        train = tuner.cache(source, rows[rows["role"] == "fit"], work / "train")
        files = train.files + tuner.cache(source, rows[rows["role"] != "fit"], work / "test").files
    else:
        files = _run(source, backbone, rows, work)
    outputs = _outputs(source, every_row, files, made, job)
    skipped = selection.skipped_examples(every_row)
    provenance = {**provenance, **_described(job, backbone)}
    manifest = {"provenance": provenance, "skipped": skipped, "inputs": as_json(outputs.inputs)}

    features = in_order(tail_features(tuner.cut.tail(), files) if tuner else _saved(files), outputs.rows.index)
    outputs.write_rows()
    outputs.write_features(bundles.FEATURES, features)
    if tuner:
        readable = Cached(outputs.rows[outputs.rows["role"] == "fit"], train.files)
        _fine_tune(tuner, readable, files, groups, outputs, provenance.get("trained_on") or ())
        provenance["fine_tuning"] = tuner.provenance
        manifest |= {"fine_tuned_without": groups, "opening_features": "fine-tuned"}
    else:
        outputs.write_split(features, Model(provenance.get("trained_on")))
    (made / bundles.PREVIEWS).unlink(missing_ok=True)  # the run that was interrupted may have asked for them
    if previews:
        save_previews(made, source, made / bundles.PREVIEWS)

    for file in made.glob("[!.]*"):
        file.replace(out / file.name)
    if outputs.in_bundle.any():
        bundles.write_manifest(out, manifest)
    shutil.rmtree(work)
    return Embedding(outputs.inputs, skipped)


def _run(source: Source, backbone: Backbone, rows: pd.DataFrame, work: Path) -> list[Path]:
    order = rows.index.tolist()
    if source.is_text:  # texts of like length waste the least on padding
        order.sort(key=lambda row: len(str(source.load(row))))
    chunks = {work / f"{at}.npz": order[at : at + CHUNK_ROWS] for at in range(0, len(order), CHUNK_ROWS)}
    cpu_batch = CPU_BATCH_TEXTS if source.is_text else CPU_BATCH_IMAGES
    batch = cpu_batch if backbone.device.type == "cpu" else CHUNK_ROWS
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


def _outputs(source: Source, every_row: pd.DataFrame, files: list[Path], folder: Path, job: Job) -> Outputs:
    """Leave the examples that could not be read out of `every_row`, and get ready to write the rest."""
    records = read_records(files)
    every_row.loc[list(records.failed), "role"] = None
    every_row.loc[list(records.failed), "reason"] = list(records.failed.values())
    selection.check_sizes(every_row)
    rows = selection.in_set_order(every_row)
    rows = rows.assign(digest=np.array([records.digests[row] for row in rows.index], dtype=np.uint64))
    inputs = selection.ledger(source, every_row)
    outputs = Outputs(folder, rows, records.pixel_hashes, inputs, np.float16 if job.half else np.float32)
    if not outputs.in_bundle.any() and not selection.has_split(rows):
        raise InputError("The examples that could be read are all of one class.")
    return outputs


def _fine_tune(
    tuner: Tuner,
    train: Cached,
    files: list[Path],
    groups: list[tuple[str, ...]],
    outputs: Outputs,
    trained_before: Iterable[str],
) -> None:
    """Train one model without each group of classes. The one on every class gives the split its features."""
    for number, left_out in enumerate(groups):
        features_name, layer_name = bundles.variant_files(number)
        if (outputs.folder / layer_name).exists():
            continue
        tuned = tuner.train(train, left_out, outputs.folder.with_name(f"model-{number}"))
        features = in_order(tail_features(tuned.tail, files), outputs.rows.index)
        if not left_out:
            trained_on = tuple(sorted({*trained_before, *tuned.classes.tolist()}))
            outputs.write_split(features, Model(trained_on, weight=tuned.weight, bias=tuned.bias))
        outputs.write_features(features_name, features)
        if outputs.in_bundle.any():
            bundles.write_features(outputs.folder / layer_name, [tuned.layer], np.float32)


def _described(job: Job, backbone: Backbone) -> dict[str, Any]:
    return {
        "model": job.model_folder.resolve().name if job.model_folder else job.model,
        "size": job.size,
        "seed": job.seed,
        "device": describe(backbone.device),
        "precision": str(backbone.dtype).removeprefix("torch."),
    }
