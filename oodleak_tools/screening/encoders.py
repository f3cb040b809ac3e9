"""The two open-vocabulary models: SigLIP encodes a whole image and its tiles, and OWL-ViT each region."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image
from platformdirs import user_cache_path

from oodleak_core.sets.arrays import lengths
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing

WHOLE_MODEL = "google/siglip-base-patch16-224"
REGION_MODEL = "google/owlvit-base-patch32"
# OWL-ViT gets an image at twice its size, but at least this side. Its full 768 pixels would only blur a small
# image, at four times the cost.
ZOOM, SMALLEST_SIDE = 2, 384
TEXT_BATCH = 32
TILES_A_SIDE = 4
TILE_SIDE = 2 / 7  # of the image's side, so that neighbouring tiles overlap a little


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """Boxes are centre x, centre y, width and height, as shares of the image."""

    views: np.ndarray  # SigLIP's unit vector for the whole image, and then one for each tile
    tiles: np.ndarray  # each tile's box
    regions: np.ndarray  # OWL-ViT's unit vector for each region
    shift: np.ndarray  # a region's logit for a text is (cosine + shift) × scale
    scale: np.ndarray
    boxes: np.ndarray  # each region's box

    def region_logits(self, texts: np.ndarray) -> np.ndarray:
        """A row for each region, and a column for each text."""
        return (self.regions @ texts.T + self.shift) * self.scale

    def region_overlaps(self) -> np.ndarray:
        """The intersection over union of each pair of regions."""
        import torch
        from torchvision.ops import box_convert, box_iou

        corners = box_convert(torch.tensor(self.boxes), "cxcywh", "xyxy")
        return box_iou(corners, corners).nan_to_num().numpy()


class Encoder:
    """One image-and-text model. It is downloaded and loaded on first use."""

    def __init__(self, name: str, class_name: str) -> None:
        self.name, self.class_name = name, class_name

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        from oodleak_tools.backbones.checkpoints import read_image_text_model
        from oodleak_tools.backbones.loading import best_device, fast_dtype

        model, processor, tokenizer = read_image_text_model(self.class_name, self.name)
        device = best_device()
        return model.eval().requires_grad_(False).to(device, fast_dtype(device)), processor, tokenizer

    @property
    def model(self) -> Any:
        return self._loaded[0]

    def pixels(self, image: Image.Image, **options: Any) -> Any:
        model, processor, _ = self._loaded
        return processor(image, return_tensors="pt", **options)["pixel_values"].to(model.device, model.dtype)

    def encode_texts(self, prompts: list[str]) -> np.ndarray:
        """A unit vector for each prompt. They are kept in the user's cache, since ImageNet's take minutes on a CPU."""
        key = xxhash.xxh3_128_hexdigest(repr((self.name, prompts, *_file_times(self.name))).encode())
        file = user_cache_path("oodleak") / "prompts" / f"{key}.npy"
        if not file.exists():
            starts = track(range(0, len(prompts), TEXT_BATCH), "Reading the class definitions")
            vectors = np.concatenate([self._encode_batch(prompts[at : at + TEXT_BATCH]) for at in starts])
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                np.save(draft, vectors)
        return np.load(file)

    def _encode_batch(self, prompts: list[str]) -> np.ndarray:
        model, _, tokenizer = self._loaded
        model = getattr(model, "owlvit", model)
        length = model.config.text_config.max_position_embeddings  # both were trained on text padded to it
        tokens = tokenizer(prompts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        return _unit(model.get_text_features(tokens["input_ids"].to(model.device)).pooler_output)


@cache
def load_encoders(whole_model: str, region_model: str) -> tuple[Encoder, Encoder]:
    return Encoder(whole_model, "SiglipModel"), Encoder(region_model, "OwlViTForObjectDetection")


def encode_image(image: Image.Image, siglip: Encoder, owl: Encoder) -> ImageFeatures:
    """One image at a time, so that its result does not depend on the batch that it came in."""
    model = owl.model
    patch, largest = model.config.vision_config.patch_size, model.config.vision_config.image_size
    side = min(max(ZOOM * max(image.size), SMALLEST_SIDE), largest)
    side -= side % patch
    pixels = owl.pixels(image, size={"height": side, "width": side})
    grid = model.image_embedder(pixels, interpolate_pos_encoding=True)[0]
    regions, head = grid.flatten(1, 2), model.class_head
    views, tiles = _views_and_tiles(image, siglip)
    return ImageFeatures(
        views=views,
        tiles=tiles,
        regions=_unit(head.dense0(regions)[0]),
        shift=_array(head.logit_shift(regions)[0]),
        scale=_array(head.elu(head.logit_scale(regions))[0] + 1),
        boxes=_array(model.box_predictor(regions, grid, interpolate_pos_encoding=True)[0]),
    )


def _views_and_tiles(image: Image.Image, siglip: Encoder) -> tuple[np.ndarray, np.ndarray]:
    """SigLIP pools its patches by attention. Pooling only a tile's patches gives its vector with no second pass."""
    import torch

    tower = siglip.model.vision_model
    output = tower(siglip.pixels(image))
    side = tower.config.image_size // tower.config.patch_size
    patches = output.last_hidden_state[0].unflatten(0, (side, side))
    width = max(round(side * TILE_SIDE), 1)
    corners = list(product(np.linspace(0, side - width, TILES_A_SIDE).round().astype(int), repeat=2))
    tiles = tower.head(torch.stack([patches[y : y + width, x : x + width].flatten(0, 1) for y, x in corners]))
    boxes = np.array([(x + width / 2, y + width / 2, width, width) for y, x in corners]) / side
    return _unit(torch.cat([output.pooler_output, tiles])), boxes


def _file_times(name: str) -> list[tuple[str, int]]:
    """A local model can be saved again under the same name, and its cached text vectors must not outlive it."""
    folder = Path(name).expanduser()
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [(file.name, file.stat().st_mtime_ns) for file in files if file.is_file()]


def _array(values: Any) -> np.ndarray:
    return values.float().cpu().numpy()


def _unit(values: Any) -> np.ndarray:
    rows = _array(values)
    return rows / lengths(rows)[:, None]
