"""Embedding through tiny, randomly initialised models, so that nothing is downloaded."""

import io
import json
import os
import struct
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import timm
import torch
import transformers
from PIL import Image

from oodleak_core import open_bundle, read_split
from oodleak_core.sets.previews import data_url, read_previews, split_previews
from oodleak_tools.backbones import loading
from oodleak_tools.embedding import embed
from oodleak_tools.sources.pixel_hash import pixel_hash
from oodleak_tools.sources.previews import thumbnail
from oodleak_tools.sources.source import open_source
from tests.tiny import text_model, timm_folder

PIXELS = np.random.default_rng(0).integers(256, size=(24, 32, 32, 3), dtype=np.uint8)
LABELS = ["cat", "dog"] * 12


@pytest.fixture(scope="module")
def timm_model(tmp_path_factory):
    return timm_folder(tmp_path_factory.mktemp("timm"))


@pytest.fixture
def images(tmp_path):
    for number, (pixels, label) in enumerate(zip(PIXELS, LABELS, strict=True)):
        (folder := tmp_path / "images" / ("Train" if number < 16 else "val") / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number:02}.PNG")
    return tmp_path / "images"


def embedded(run, source, model, out, *options):
    code, _, err = run("embed", source, "--model", model, "--out", out, "--full-precision", *options)
    assert code == 0, err
    return open_bundle(out)


def test_an_image_folder_gives_the_models_features_and_names_bad_files(run, images, timm_model, tmp_path):
    (images / "Train" / "cat" / "broken.jpg").write_text("no image")
    bundle = embedded(run, images, timm_model, tmp_path / "out")
    assert (bundle.n_train, bundle.classes) == (16, ("cat", "dog"))
    assert list(bundle.manifest["skipped"]) == ["Train/cat/broken.jpg"]
    assert bundle.provenance["device"] == loading.describe(loading.best_device())
    model = timm.create_model(timm_model, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(torch.stack([transform(Image.open(images / name)) for name in bundle.rows["name"]]))
    assert np.array(bundle.features) == pytest.approx(expected.detach().numpy(), abs=2e-3)
    assert list(read_previews(bundle)) == []
    assert run("previews", bundle.folder, images)[0] == 0
    assert read_previews(bundle)["image"].str.startswith("data:image/webp").all()


def test_bfloat16_stays_close(timm_model, monkeypatch):
    monkeypatch.setattr(loading, "fast_dtype", lambda device: torch.bfloat16)
    pair = [loading.load_backbone(timm_model, False, 32, full) for full in (True, False)]
    exact, fast = (each.features(each.prepare([Image.fromarray(PIXELS[0])])) for each in pair)
    assert 0 < np.linalg.norm(exact - fast) < 0.03 * np.linalg.norm(exact)


@pytest.mark.parametrize("trainable", [False, True])
def test_a_resnets_first_layers_stay_float32_in_a_copy_too(timm_model, monkeypatch, trainable):
    monkeypatch.setattr(loading, "fast_dtype", lambda device: torch.bfloat16)
    original = loading.load_backbone(timm_model, False, 32, trainable=trainable)
    copy, seen = replace(original, model=deepcopy(original.model)), []
    layers = [layer for layer in copy.model.modules() if isinstance(layer, torch.nn.Conv2d)]
    for layer in layers:
        layer.register_forward_hook(lambda layer, _, out: seen.append((layers.index(layer), out.dtype)))
    copy.run(copy.prepare([Image.fromarray(PIXELS[0])])).sum().backward()
    assert [dtype for _, dtype in sorted(seen)] == [torch.float32] * 5 + [torch.bfloat16] * (len(layers) - 5)
    assert layers[0].weight.grad is not None and original.model.conv1[0].weight.grad is None


def test_an_interrupted_run_resumes_and_overwrites_nothing(run, images, timm_model, tmp_path, monkeypatch):
    monkeypatch.setattr(embed, "CHUNK_ROWS", 4)
    whole = embedded(run, images, timm_model, tmp_path / "whole")
    calls, features = [], loading.Backbone.features

    def fail_once(self, inputs):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return features(self, inputs)

    monkeypatch.setattr(loading.Backbone, "features", fail_once)
    command = ["embed", images, "--model", timm_model, "--full-precision", "--out"]
    assert run(*command, tmp_path / "out")[0] == 130
    assert "unfinished run" in run(*command, tmp_path / "out", "--seed", 1)[2]
    assert np.array_equal(embedded(run, images, timm_model, tmp_path / "out").features, whole.features)
    assert len(calls) == 6 + 1 + 2 * 2  # six chunks, one repeated, and two trial batches for each of two loads
    assert "not empty" in run(*command, images)[2]


def test_hugging_face_parquet_through_a_transformers_model(run, tmp_path):
    config = transformers.ViTConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=8, image_size=32)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "vit")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / "vit")
    cells = []
    for pixels in PIXELS:
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        cells.append({"bytes": file.getvalue(), "path": None})
    names = json.dumps({"info": {"features": {"label": {"names": ["cat", "dog"]}}}})
    pq.write_table(
        pa.table({"image": cells, "label": [0, 1] * 12}, metadata={"huggingface": names}), tmp_path / "a.parquet"
    )
    first, second = (embedded(run, tmp_path / "a.parquet", tmp_path / "vit", tmp_path / out) for out in "xy")
    assert (first.classes, first.n_train, first.features.shape) == (("cat", "dog"), 16, (24, 12))
    assert np.array_equal(first.features, second.features)  # an untrained pooler would differ


def test_a_text_table_ignores_padding(run, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "meow", "woof"]
    tokenizer = transformers.BertTokenizer(vocab={word: at for at, word in enumerate(words)})
    model = transformers.BertModel(transformers.BertConfig(vocab_size=7, hidden_size=12, num_hidden_layers=1)).eval()
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "bert")
    texts = ["meow " * (1 + at // 2) + "woof" * (at % 2) for at in range(24)]
    pd.DataFrame({"Text": texts, "Label": LABELS}).to_csv(tmp_path / "texts.csv", sep=";", index=False)
    bundle = embedded(run, tmp_path / "texts.csv", tmp_path / "bert", tmp_path / "out", "--previews")
    alone = [
        model(**tokenizer(text, return_tensors="pt"))[0].mean(1)[0].tolist() for text in read_previews(bundle)["text"]
    ]
    assert len(alone) == 24
    assert np.array(bundle.features) == pytest.approx(np.array(alone), abs=1e-4)


def test_a_torchvision_data_set(run, timm_model, tmp_path):
    (raw := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    for part in ("train", "t10k"):
        (raw / f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4i", 2051, 24, 32, 32) + PIXELS[..., 0].tobytes())
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 24) + bytes([0, 1] * 12))
    bundle = embedded(run, "torchvision:mnist", timm_model, tmp_path / "out", "--root", tmp_path, "--test-rows", 6)
    assert sorted(bundle.labels[24:]) == ["0 - zero"] * 3 + ["1 - one"] * 3


def test_a_run_does_not_resume_on_other_examples(run, tmp_path, monkeypatch):
    table = pd.DataFrame({"text": ["meow", "woof"] * 6, "title": ["moo", "red"] * 6, "label": LABELS[:12]})
    table.assign(kind=sorted(LABELS[:12])).to_csv(tmp_path / "texts.csv")
    command = ["embed", tmp_path / "texts.csv", "--model", text_model(tmp_path / "bert"), "--out", tmp_path / "out"]
    with monkeypatch.context() as patch:
        patch.setattr(embed, "read_records", lambda files: 1 / 0)
        assert "ZeroDivisionError" in run(*command)[2]
    for options in (["--text-column", "title"], ["--label-column", "kind"], ["--test-rows", 2]):
        assert "unfinished run" in run(*command, *options)[2]
    for file in (tmp_path / "bert" / "config.json", tmp_path / "texts.csv"):
        before = file.stat()
        os.utime(file, ns=(0, 0))
        assert "unfinished run" in run(*command)[2]
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(*command)[0] == 0


def test_a_listed_picture_that_changes_stops_a_run_from_resuming(images):
    (images / "all.txt").write_text("Train/cat/00.PNG 0\nTrain/dog/01.PNG 1")
    before = open_source(str(images / "all.txt")).stamp
    Image.fromarray(PIXELS[5, :9]).save(images / "Train" / "dog" / "01.PNG")
    assert open_source(str(images / "all.txt")).stamp != before


def test_a_class_list_is_read_and_no_local_path_is_stored(run, images, timm_model, tmp_path):
    (tmp_path / "classes.txt").write_text("001.Cat\nzebra\n")
    bundle = embedded(run, images, timm_model, tmp_path / "out", f"--trained-on={tmp_path / 'classes.txt'}")
    assert bundle.provenance["trained_on"] == ["cat", "zebra"]
    assert str(tmp_path.parent) not in (bundle.folder / "manifest.json").read_text()
    assert [(entry["source"], entry["rows"]) for entry in bundle.manifest["inputs"]] == [("Train", 16), ("val", 8)]
    assert np.array_equal(bundle.pixel_hashes[0], pixel_hash(Image.fromarray(PIXELS[0])))
    assert open_bundle("cifar10").pixel_hashes is None
    for stored in ("/home/ann/net", "local-dir:../ann/net/", "C:\\Users\\ann\\net", "~/net", "runs/ann/net", "net"):
        assert replace(bundle, manifest={"provenance": {"model": stored}}).model == "net"
    assert replace(bundle, manifest={"provenance": {"model": "timm/net.a1"}}).model == "timm/net.a1"


@pytest.mark.parametrize("train_classes", [["good"], ["good", "ok"]])
def test_a_split_has_its_ledger_hashes_and_previews_with_or_without_a_bundle(run, timm_model, tmp_path, train_classes):
    folders = np.resize([f"train/{name}" for name in train_classes], 8).tolist()
    folders += ["test/good"] * 5 + ["test/dent"] * 6 + ["val/good"] * 5
    for number, (pixels, folder) in enumerate(zip(PIXELS, folders, strict=True)):
        (tmp_path / "part" / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "part" / folder / f"{number}.png")
    (tmp_path / "part" / "README.md").write_text("about")
    command = ["embed", tmp_path / "part", "--model", timm_model, "--size", 32, "--out"]
    code, said, _ = run(*command, out := tmp_path / "part" / "out")
    assert (code, "README.md: a document" in said, (out / "manifest.json").exists()) == (
        0,
        True,
        len(train_classes) > 1,
    )
    split = read_split(out)
    assert {role: len(rows) for role, rows in split.sets.items()} == {
        "fit": 8,
        "id_test": 5,
        "ood_test": 6,
        "id_val": 5,
    }
    assert "README.md" in [entry.source for entry in split.origin.inputs if entry.role is None]
    assert np.array_equal(split.sets["ood_test"].pixel_hashes[0], pixel_hash(Image.fromarray(PIXELS[13])))
    assert [previews.shape for previews in split_previews(split, out).values()] == [
        (len(rows), 0) for rows in split.sets.values()
    ]

    assert run(*command, tmp_path / "with", "--previews")[0] == 0
    assert "Found 24 of the 24" in run("previews", out)[1]
    assert not (out / "previews.parquet").exists()
    for folder in (out, tmp_path / "with"):
        shown = split_previews(split.with_rows("ood_test", np.array([2, 0])), folder)["ood_test"]["image"]
        assert shown.tolist() == [data_url(thumbnail(Image.fromarray(PIXELS[at]), 64)) for at in (15, 13)]
    assert split_previews(split, tmp_path)["fit"].shape == (8, 0)
