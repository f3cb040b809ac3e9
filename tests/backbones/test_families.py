"""Each family's features against its own library's output, one example at a time, on tiny random models."""

import numpy as np
import pytest
import timm
import torch
import transformers
from sentence_transformers import SentenceTransformer

from oodleak_tools.backbones import loading
from oodleak_tools.training.cut import Cut
from tests.tiny import IMAGES, SIZES, TEXT, TEXTS, VISION, saved, sentence_model, text_model, timm_folder, tokenizer

TOWERS = {"text_config": {**TEXT, "max_position_embeddings": 24, "eos_token_id": 3}, "vision_config": VISION}
CONVNEXT = {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 2]}
ROTARY = {**TEXT, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.5}


def build(kind, **config):
    torch.manual_seed(0)
    kind = getattr(transformers, kind)
    return kind(kind.config_class(**config)).eval()


def check(name, examples, reference, size=None, cuts=True):
    """The features are the reference's, and so are those of the two halves that fine-tuning uses."""
    backbone = loading.load_backbone(name, isinstance(examples[0], str), size, True, trainable=True)
    with torch.no_grad():
        expected = np.concatenate([np.asarray(reference(example)) for example in examples])
    assert backbone.embed(examples) == pytest.approx(expected, abs=1e-4)
    if cuts:
        cut = Cut(backbone, 1, backbone.prepare(examples[:1] * 2))
        tail, frozen = cut.tail(), cut.frozen(backbone.prepare(examples))
        assert tail.features(frozen) == pytest.approx(expected, abs=1e-4)
        tail.run({key: value.clone() for key, value in frozen.items()})[:, 0].sum().backward()
        trained = [weights for weights in tail.model.parameters() if weights.grad is not None]
        assert len(cut.blocks) > 1 and trained and all(weights.grad.isfinite().all() for weights in trained)
    return backbone


def pixels(name, image, **options):
    return transformers.AutoImageProcessor.from_pretrained(name)(image, return_tensors="pt", **options)


def tokens(text, **options):
    return tokenizer()(text, return_tensors="pt", return_token_type_ids=False, **options)


def timm_reference(name, size=None, mode="RGB", **options):
    model = timm.create_model(name, pretrained=True, num_classes=0, **options).eval()
    settings = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(
        **settings | ({"input_size": (3, size, size), "crop_pct": 1} if size else {})
    )
    return lambda image: model(transform(image.convert(mode))[None])


def test_a_timm_folder_is_timms_with_or_without_its_prefix_and_at_any_size(tmp_path):
    small = {"embed_dim": 8, "depths": (1, 2), "num_heads": (1, 2)}
    swin = timm_folder(tmp_path / "swin", "swin_tiny_patch4_window7_224", **small)
    check(str(tmp_path / "swin"), IMAGES, timm_reference(swin))
    vit = timm_folder(tmp_path / "vit", "test_vit")
    for name in (vit, str(tmp_path / "vit")):
        check(name, IMAGES, timm_reference(vit, 48, img_size=48), size=48)


def test_a_timm_model_of_one_channel_gets_grey_images(tmp_path):
    name = timm_folder(tmp_path, in_chans=1)
    check(name, IMAGES, timm_reference(name, mode="L"))


def test_a_timm_model_that_transformers_saved(tmp_path):
    name = timm_folder(tmp_path / "timm")
    transformers.AutoModelForImageClassification.from_pretrained(tmp_path / "timm").save_pretrained(tmp_path / "again")
    check(str(tmp_path / "again"), IMAGES, timm_reference(name))


def test_a_local_model_comes_before_the_published_one_but_another_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check("resnet18", IMAGES, timm_reference(timm_folder(tmp_path / "resnet18")), cuts=False)
    (tmp_path / "test_vit" / "unfinished").mkdir(parents=True)  # as after --model test_vit --out test_vit
    asked, create = [], timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **_: asked.append(name) or create(name))
    loading.load_backbone("test_vit", False, None, True)
    assert asked == ["test_vit"]


@pytest.mark.parametrize(
    ("kind", "config"),
    [("ViT", VISION), ("Dinov2", VISION), ("ConvNext", CONVNEXT), ("Beit", VISION), ("CLIP", TOWERS)],
)
def test_a_classifiers_features_are_what_its_last_layer_reads(tmp_path, kind, config):
    model, read = build(f"{kind}ForImageClassification", **config), []
    name = saved(tmp_path, model)
    model.classifier.register_forward_pre_hook(lambda _, given: read.append(given[0]))
    check(name, IMAGES, lambda image: (model(**pixels(name, image)), read.pop())[1])


@pytest.mark.parametrize(
    ("kind", "config", "output"),
    [
        ("ViTModel", VISION, lambda output: output.last_hidden_state[:, 0]),
        ("Dinov2Model", VISION, lambda output: output.pooler_output),
        ("ConvNextModel", CONVNEXT, lambda output: output.pooler_output),
        ("SiglipVisionModel", VISION, lambda output: output.pooler_output),
        ("CLIPVisionModel", VISION, lambda output: output.pooler_output),
        ("CLIPVisionModelWithProjection", VISION, lambda output: output.image_embeds),
    ],
)
def test_an_image_model_without_a_classifier(tmp_path, kind, config, output):
    model = build(kind, **config)
    name = saved(tmp_path, model)
    check(name, IMAGES, lambda image: output(model(**pixels(name, image))))


def test_vit_mae_sees_every_patch_in_every_pass(tmp_path):
    decoder = {f"decoder_{key}": value for key, value in SIZES.items()}
    name = saved(tmp_path, build("ViTMAEForPreTraining", **VISION, **decoder))
    model = transformers.ViTMAEModel.from_pretrained(name, mask_ratio=0.0)
    backbone = check(name, IMAGES, lambda image: model(**pixels(name, image)).last_hidden_state[:, 0])
    assert np.array_equal(backbone.embed(IMAGES), backbone.embed(IMAGES))


@pytest.mark.parametrize(("kind", "padding"), [("CLIPModel", False), ("SiglipModel", "max_length")])
def test_an_image_and_text_model_gives_the_shared_embedding(tmp_path, kind, padding):
    model = build(kind, **TOWERS)
    name = saved(tmp_path, model)
    check(name, IMAGES, lambda image: model.get_image_features(**pixels(name, image)).pooler_output)
    larger = {"size": {"height": 48, "width": 48}}
    check(
        name,
        IMAGES,
        lambda image: model.get_image_features(pixels(name, image, **larger).pixel_values, True).pooler_output,
        size=48,
    )
    cut_short = {"padding": padding, "max_length": 24, "truncation": True}
    check(name, TEXTS, lambda text: model.get_text_features(**tokens(text, **cut_short)).pooler_output)


def test_a_text_tower_alone(tmp_path):
    model = build("CLIPTextModelWithProjection", **TOWERS["text_config"])
    check(saved(tmp_path, model), TEXTS[:2], lambda text: model(**tokens(text)).text_embeds)


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("GPT2Model", TEXT),
        ("LlamaModel", ROTARY),
        ("Qwen3Model", {**ROTARY, "use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}),
    ],
)
def test_left_padding_and_the_batch_do_not_move_a_decoders_features(tmp_path, kind, config):
    model = build(kind, **config)
    name = saved(tmp_path, model, padding_side="left", model_input_names=["input_ids", "attention_mask"])
    check(name, TEXTS, lambda text: model(**tokens(text)).last_hidden_state.mean(1))


def test_weights_that_the_features_never_use_may_be_absent(tmp_path):
    model = build("T5EncoderModel", vocab_size=TEXT["vocab_size"], d_model=16, d_kv=4, d_ff=16, num_layers=2)
    check(saved(tmp_path / "t5", model), TEXTS, lambda text: model(**tokens(text))[0].mean(1), cuts=False)
    model = build("RobertaForMaskedLM", **TEXT, max_position_embeddings=12, pad_token_id=0)  # it has no pooler
    longest = {"max_length": 11, "truncation": True}
    check(saved(tmp_path / "mlm", model), TEXTS, lambda text: model.roberta(**tokens(text, **longest))[0].mean(1))


@pytest.mark.parametrize("pooling", ["cls", "mean", "lasttoken"])
def test_a_sentence_model_pools_projects_and_prompts_as_its_library_does(tmp_path, pooling):
    name = sentence_model(tmp_path, pooling)
    model = SentenceTransformer(name, device="cpu")
    backbone = check(name, TEXTS, lambda text: model.encode([text]))
    assert len(Cut(backbone, None, {}).blocks) == 3
    model.max_seq_length = 6
    check(name, TEXTS, lambda text: model.encode([text]), size=6, cuts=False)


def test_the_transformer_inside_a_sentence_model_can_be_asked_for(tmp_path):
    name, inside = sentence_model(tmp_path / "a", "cls"), text_model(tmp_path / "b")
    model = transformers.BertModel.from_pretrained(inside)
    check(f"transformers:{name}", TEXTS[:2], lambda text: model(**tokens(text))[0].mean(1))


def test_bfloat16_leaves_rotary_frequencies_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "fast_dtype", lambda device: torch.bfloat16)
    model = build("LlamaModel", **ROTARY | {"initializer_range": 0.1})
    fast = loading.load_backbone(saved(tmp_path, model), True, None)
    assert torch.equal(fast.model.rotary_emb.inv_freq, model.rotary_emb.inv_freq)
    exact = model(**tokens(TEXTS[-1]))[0].mean(1).detach().numpy()
    assert 0 < np.linalg.norm(fast.embed(TEXTS[-1:]) - exact) < 0.02 * np.linalg.norm(exact)


def test_loading_turns_cudas_tf32_off(tmp_path):
    """Only the settings can be seen without a GPU."""
    settings = (torch.backends.cudnn, torch.backends.cuda.matmul)
    for setting in settings:
        setting.allow_tf32 = True
    loading.load_backbone(timm_folder(tmp_path), False, 32, full_precision=True)
    assert [setting.allow_tf32 for setting in settings] == [False, False]
    assert "tf32" not in (torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision)
