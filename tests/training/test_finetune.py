"""Fine-tuning through tiny, randomly initialised models."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

from oodleak_core import Explorer, InputError, Setting, open_bundle
from oodleak_tools.backbones import loading
from oodleak_tools.sources.source import open_source
from oodleak_tools.studies import perturbation
from oodleak_tools.training import finetune
from oodleak_tools.training.cut import Cut
from oodleak_tools.training.options import Training
from tests.tiny import coloured_images, text_model, timm_folder


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet", "bert", "vit"])
def test_the_cached_halves_make_the_whole_model(tmp_path, name):
    examples = [
        Image.fromarray(pixels)
        for pixels in np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    ]
    if name == "bert":
        model, examples = text_model(tmp_path), ["meow", "woof meow meow", ""]
    elif name == "vit":
        config = transformers.ViTConfig(hidden_size=12, num_hidden_layers=3, intermediate_size=8, image_size=32)
        transformers.ViTModel(config).save_pretrained(model := str(tmp_path))
        transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    else:
        model = timm_folder(tmp_path, name)
    backbone = loading.load_backbone(model, name == "bert", None, True, trainable=True)
    inputs = backbone.prepare(examples)
    cut = Cut(backbone, 2, backbone.prepare(examples[:1]))
    assert cut.tail().features(cut.frozen(inputs)) == pytest.approx(backbone.features(inputs), abs=1e-4)
    with pytest.raises(InputError, match="blocks, not 99"):
        Cut(backbone, 99, inputs)


@pytest.fixture
def texts(tmp_path):
    words = ["meow", "woof", "moo"]
    table = pd.DataFrame(
        {"text": [f"{word} " * (1 + at % 5) for word in words for at in range(32)], "label": np.repeat(words, 32)}
    )
    table.to_csv(tmp_path / "texts.csv")
    backbone = loading.load_backbone(text_model(tmp_path / "bert"), True, None, True, trainable=True)
    source = open_source(str(tmp_path / "texts.csv"))
    cut = Cut(backbone, 1, backbone.prepare(["meow"]))
    return cut, finetune.cache_batches(cut, source, list(range(96)), tmp_path / "cache", 0), source.rows["label"]


def test_only_the_last_block_trains_and_a_killed_run_ends_the_same(texts, tmp_path, monkeypatch):
    (cut, files, labels), training = texts, Training(1, epochs=4)
    whole = finetune.fine_tune(cut, files, labels, training, 0, tmp_path / "whole")
    before = cut.tail().model.state_dict()
    changed = {name for name, value in whole.tail.model.state_dict().items() if not torch.equal(value, before[name])}
    assert changed and all(name.startswith("encoder.layer.0.") for name in changed)

    steps, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: (steps.append(1), 1 / (len(steps) - 8), step(self)))
    with pytest.raises(ZeroDivisionError):
        finetune.fine_tune(cut, files, labels, training, 0, tmp_path / "killed")
    resumed = finetune.fine_tune(cut, files, labels, training, 0, tmp_path / "killed")
    assert (len(steps), resumed.weight) == (8 + 6, pytest.approx(whole.weight, abs=1e-6))


def test_masking_a_head_equals_zeroing_its_weights(texts, tmp_path):
    cut, files, labels = texts
    tuned = finetune.fine_tune(cut, files, labels, Training(1), 0, tmp_path / "model")
    heads, inputs = perturbation.attention_heads(tuned.tail.model, 3), next(finetune.batches(files))[1]
    signature, before = perturbation.signature(tuned, heads, inputs), torch.tensor(tuned.tail.features(inputs)).double()
    with torch.no_grad():
        heads[1][0].weight[:, heads[1][1]] = 0
    distances = 1 - torch.cosine_similarity(before, torch.tensor(tuned.tail.features(inputs)).double())
    assert signature.shape == (32, 9)
    assert np.exp(signature[:, 3]) == pytest.approx(distances.clip(perturbation.FLOOR).numpy(), rel=1e-2)


@pytest.mark.parametrize("blocks", ["1", "all"])
def test_a_left_out_class_never_reaches_its_model(run, tmp_path, blocks):
    model, bundles = timm_folder(tmp_path / "model"), []
    for name, red_seed in (("a", 0), ("b", 1)):
        images = coloured_images(tmp_path / f"{name}-images", red_seed)
        options = f"--size 32 --train-blocks {blocks} --leave-out RED --epochs 8 --full-precision --out".split()
        code, out, err = run("embed", images, "--model", model, *options, tmp_path / name)
        assert code == 0, err
        bundles.append(open_bundle(tmp_path / name))
    assert "Fine-tuned without red: test accuracy 100.0%" in out
    assert str(bundles[0].provenance["fine_tuning"]["blocks"]) == blocks
    for left_out, same in ((("red",), True), ((), False)):
        assert np.allclose(*(bundle.variants[left_out].layer for bundle in bundles), atol=1e-4) == same

    explorer = Explorer(bundles[0])
    for condition, exposed in (("fit-excluded", "found"), ("retrained", "not_found")):
        exposure = explorer.audit(Setting("red", condition, features="fine-tuned")).checks["training_exposure"]
        assert (exposure.status, "the backbone" in exposure.sentence.lower()) == (exposed, True)
    assert "one without red" in run("audit", tmp_path / "a", "--hold-out", "blue", "--condition", "retrained")[2]
    assert len(explorer.sweep("fine-tuned")) == 7


@pytest.mark.parametrize("layout", ["folders", "lists"])
def test_a_source_with_ood_parts_becomes_a_split(run, tmp_path, layout):
    images = coloured_images(tmp_path / "images")
    files = {colour: sorted(images.glob(f"{colour}/*")) for colour in ("red", "green", "blue")}
    parts = {"train_toy": files["green"][:30] + files["blue"][:30] + files["red"][:30], "ood_reds": files["red"][25:]}
    parts["test_toy"] = files["green"][30:] + files["blue"][30:]
    (source := tmp_path / "source").mkdir()
    for part, members in parts.items():
        if layout == "lists":
            lines = [f"{file.relative_to(images)} {-1 if 'ood' in part else len(file.parent.name)}" for file in members]
            (source / f"{part.replace('ood', 'test')}.txt").write_text("\n".join(lines))
        else:
            (folder := source / part.removesuffix("_toy")).mkdir()
            for file in members:
                (folder / f"{file.parent.name}{file.name}").write_bytes(file.read_bytes())
    model, out = timm_folder(tmp_path / "model"), tmp_path / "out"
    assert run("embed", source, "--root", images, "--model", model, "--size", 32, "--out", out)[0] == 0
    code, said, _ = run("audit", out)
    assert (code, "5 of 20 OOD test rows (25.0%) have an exact copy" in " ".join(said.split())) == (1, True)
    assert (out / "manifest.json").exists() == (layout == "lists")
