"""Tiny random models and made-up pictures, so that no test downloads anything."""

import numpy as np
import timm
import torch
import transformers
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "meow", "woof", "moo", *COLOURS, "dog", "zebra", "okapi"]


def timm_folder(folder, name="test_resnet"):
    torch.manual_seed(0)
    timm.models.save_for_hf(timm.create_model(name), folder, safe_serialization=True)
    return f"local-dir:{folder}"


def tokenizer():
    return transformers.BertTokenizer(vocab={word: at for at, word in enumerate(WORDS)})


def text_model(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 3, "intermediate_size": 16, "initializer_range": 0.2}
    for part in (tokenizer(), transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **sizes))):
        part.save_pretrained(folder)
    return str(folder)


def coloured_images(folder, red_seed=0, count=45):
    for at, (name, colour) in enumerate(COLOURS.items()):
        (folder / name).mkdir(parents=True)
        rng = np.random.default_rng([at, red_seed * (name == "red")])
        for number in range(count):
            blotches = np.kron(rng.normal(colour, 40, (4, 4, 3)), np.ones((8, 8, 1)))
            Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).save(folder / name / f"{number:02}.png")
    return folder
