"""Tiny random models and made-up pictures, so that no test downloads anything."""

import numpy as np
import timm
import torch
import transformers
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "meow", "woof", "moo", *COLOURS, "dog", "zebra", "okapi"]
TEXTS = ["meow", "woof meow dog red", "zebra okapi moo blue " * 8]
IMAGES = [
    Image.fromarray(np.random.default_rng(height).integers(256, size=(height, 40, 3), dtype=np.uint8))
    for height in (30, 50)
]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "intermediate_size": 16, "num_attention_heads": 2}
TEXT = {**SIZES, "vocab_size": len(WORDS)}
VISION = {**SIZES, "image_size": 32, "patch_size": 8}


def timm_folder(folder, name="test_resnet", **options):
    torch.manual_seed(0)
    model = timm.create_model(name, **options)
    timm.models.save_for_hf(model, folder, model_args=options or None, safe_serialization=True)
    return f"local-dir:{folder}"


def tokenizer(**options):
    return transformers.BertTokenizer(vocab={word: at for at, word in enumerate(WORDS)}, **options)


def saved(folder, model, **tokenizer_options):
    """A transformers model's folder, with a tokenizer and an image processor."""
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    for part in (model, processor, tokenizer(**tokenizer_options)):
        part.save_pretrained(folder)
    return str(folder)


def text_model(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 3, "intermediate_size": 16, "initializer_range": 0.2}
    for part in (tokenizer(), transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **sizes))):
        part.save_pretrained(folder)
    return str(folder)


def sentence_model(folder, pooling="mean"):
    """A sentence-transformers model with a prompt, a projection and unit length."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    steps = [
        modules.Transformer(text_model(folder / "bert"), max_seq_length=16),
        modules.Pooling(24, pooling, include_prompt=False),
        modules.Dense(24, 10),
        modules.Normalize(),
    ]
    model = SentenceTransformer(modules=steps, prompts={"all": "moo "}, default_prompt_name="all", device="cpu")
    model.save(str(folder), create_model_card=False)
    return str(folder)


def screening_models(folder):
    """The options that give `oodleak screen` a tiny SigLIP and a tiny OWL-ViT."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 16, "num_attention_heads": 2}
    towers = {
        "text_config": {**sizes, "vocab_size": len(WORDS), "max_position_embeddings": 16},
        "vision_config": {**sizes, "image_size": 32, "patch_size": 16},
    }
    side = {"size": {"height": 32, "width": 32}}
    models = {
        "whole": (
            transformers.SiglipModel(transformers.SiglipConfig(**towers)),
            transformers.SiglipImageProcessor(**side),
        ),
        "region": (
            transformers.OwlViTForObjectDetection(transformers.OwlViTConfig(**towers, projection_dim=16)),
            transformers.OwlViTImageProcessor(**side),
        ),
    }
    for name, parts in models.items():
        for key, weights in parts[0].named_parameters():  # or every text would read alike
            if "text_model" in key and weights.ndim == 2:
                weights.data.normal_(0, 0.01 if "position" in key or "q_proj" in key else 1)
            if "token_embedding" in key:
                weights.data[: WORDS.index("meow")] = 0
        for part in (*parts, tokenizer()):
            part.save_pretrained(folder / name)
    return [word for name in models for word in (f"--{name}-model", str(folder / name))]


def coloured_images(folder, red_seed=0, count=45):
    for at, (name, colour) in enumerate(COLOURS.items()):
        (folder / name).mkdir(parents=True)
        rng = np.random.default_rng([at, red_seed * (name == "red")])
        for number in range(count):
            blotches = np.kron(rng.normal(colour, 40, (4, 4, 3)), np.ones((8, 8, 1)))
            Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).save(folder / name / f"{number:02}.png")
    return folder
