"""Models whose true features cannot be had are refused, with the cause."""

from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers

from oodleak_core import InputError
from oodleak_tools.backbones.loading import load_backbone
from oodleak_tools.training.cut import Cut
from tests.tiny import (
    TEXT,
    VISION,
    coloured_images,
    saved,
    screening_models,
    sentence_model,
    text_model,
    timm_folder,
)


def rewrite(name, change):
    file = Path(name.removeprefix("local-dir:"), "model.safetensors")
    weights = {key: value.clone() for key, value in safetensors.torch.load_file(file).items()}
    safetensors.torch.save_file(change(weights), file, {"format": "pt"})
    return name


def wrapped(weights):
    return {f"net.{key}": value for key, value in weights.items()}


def vit_folder(folder):
    return saved(folder, transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)))


@pytest.mark.parametrize(
    ("make", "is_text", "part"),
    [
        (timm_folder, False, "layer4.0.bn1.running_var"),
        (vit_folder, False, "vit.layernorm.bias"),
        (text_model, True, "encoder.layer.2.output.dense.bias"),
        (sentence_model, True, "encoder.layer.2.output.dense.bias"),
    ],
)
def test_a_checkpoint_that_lacks_one_weight_or_was_saved_from_a_wrapper(tmp_path, make, is_text, part):
    name = rewrite(make(tmp_path), lambda weights: {key: weights[key] for key in weights if key != part})
    with pytest.raises(InputError, match=f"such as {part}. They would be random"):
        load_backbone(name, is_text, None)
    with pytest.raises(InputError, match=r"has net\..*saved from a wrapper"):
        load_backbone(rewrite(make(tmp_path), wrapped), is_text, None)


@pytest.mark.parametrize(
    ("bias", "cause"), [(torch.zeros(5), "of another shape: 1,"), (torch.full([16], torch.inf), "not finite")]
)
def test_a_damaged_weight(tmp_path, bias, cause):
    name = rewrite(vit_folder(tmp_path), lambda weights: weights | {"vit.layernorm.bias": bias})
    with pytest.raises(InputError, match=cause):
        load_backbone(name, False, None)


def test_screen_refuses_the_same_checkpoints(run, tmp_path):
    options, images = screening_models(tmp_path), coloured_images(tmp_path / "images", count=1)
    (tmp_path / "classes.txt").write_text("dog")
    rewrite(options[3], wrapped)
    command = ["screen", images, "--out", tmp_path / "m.csv", "--id-classes", tmp_path / "classes.txt"]
    code, _, said = run(*command, *options)
    assert code == 2 and "saved from a wrapper" in said
    assert "is a file" in run(*command, "--whole-model", "siglip.pt")[2]
    assert not (tmp_path / "m.csv").exists()


def test_a_file_of_weights_is_pointed_to_audit_model(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = coloured_images(tmp_path / "images", count=3)
    (tmp_path / "run").mkdir()
    for file in ("weights.pt", "resnet18.PTH", "checkpoint", "run/last.ckpt"):
        torch.save({}, file)
    timm_folder(tmp_path / "whole")
    for model in ("weights.pt", "resnet18.PTH", "checkpoint", "run", "absent.safetensors", "whole/model.safetensors"):
        code, _, said = run("embed", images, "--model", model, "--out", "out")
        assert code == 2 and "oodleak_core.audit_model(" in said
    assert "Give its folder, whole." in said
    assert "no config.json" in run("embed", images, "--model", "images", "--out", "out")[2]
    assert "no folder" in run("embed", images, "--model", "./absent", "--out", "out")[2]


@pytest.mark.parametrize("make", [text_model, sentence_model])
def test_a_model_saved_without_its_tokenizer(tmp_path, make):
    name = make(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="no tokenizer files"):
        load_backbone(name, True, None)


def test_a_model_that_reads_its_padding(tmp_path):
    name = saved(tmp_path, transformers.FNetModel(transformers.FNetConfig(**TEXT)))
    with pytest.raises(InputError, match="from one pass or batch to the next"):
        load_backbone(name, True, None)


def test_the_wrong_kind_of_model_or_size(tmp_path):
    for name in (timm_folder(tmp_path / "timm", "test_vit"), vit_folder(tmp_path / "vit")):
        with pytest.raises(InputError, match="is an image model"):
            load_backbone(name, True, None)
        with pytest.raises(InputError, match="images at --size 4"):
            load_backbone(name, False, 4)
    with pytest.raises(InputError, match="could not be loaded for images"):
        load_backbone(text_model(tmp_path / "bert"), False, None)


def test_blocks_that_need_an_earlier_one_are_not_cut_off(tmp_path):
    config = transformers.T5Config(vocab_size=TEXT["vocab_size"], d_model=16, d_kv=4, d_ff=16, num_layers=2)
    backbone = load_backbone(saved(tmp_path, transformers.T5EncoderModel(config)), True, None, trainable=True)
    with pytest.raises(InputError, match="--train-blocks all"):  # T5's first block holds the position bias of all
        Cut(backbone, 1, backbone.prepare(["meow woof moo"] * 2))


def test_offline_a_cached_model_is_never_guessed_to_have_no_pooling_of_its_own(tmp_path, monkeypatch):
    cached, commit = tmp_path / "models--someone--bert", "0" * 40
    text_model(cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"modules\.json is not in the cache"):
        load_backbone("someone/bert", True, None)
    (cached / ".no_exist" / commit).mkdir(parents=True)
    (cached / ".no_exist" / commit / "modules.json").touch()
    assert load_backbone("someone/bert", True, None).embed(["meow"]).shape == (1, 24)
