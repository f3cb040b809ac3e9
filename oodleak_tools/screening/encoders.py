"""What two open-vocabulary models see in an image: SigLIP the whole of it and its tiles, OWL-ViT each region."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import xxhash
from PIL import Image
from platformdirs import user_cache_path

from oodleak_core.sets.arrays import lengths
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing

WHOLE_MODEL, REGION_MODEL = "google/siglip-base-patch16-224", "google/owlvit-base-patch32"
ZOOM, SMALLEST_SIDE = 2, 384  # OWL-ViT's full 768 pixels would only blur a small image, at four times the cost
TEXT_BATCH = 32
TILES_A_SIDE, TILE_SIDE = 4, 2 / 7  # of the image, so that they overlap a little


@dataclass(frozen=True, eq=False)
class Sight:
    views: np.ndarray  # a unit vector for the whole image, then one a tile
    tiles: np.ndarray  # their boxes
    regions: np.ndarray  # a unit vector a region
    shift: np.ndarray  # a region's logit for a text is (cosine + shift) × scale
    scale: np.ndarray
    boxes: np.ndarray  # centre x, centre y, width and height, as shares of the image

    def overlaps(self) -> np.ndarray:
        """The intersection over union of each pair of regions."""
        import torch
        from torchvision.ops import box_convert, box_iou

        corners = box_convert(torch.tensor(self.boxes), "cxcywh", "xyxy")
        return box_iou(corners, corners).nan_to_num().numpy()


class Eye:
    """One image-and-text model. It is downloaded and loaded on first use."""

    def __init__(self, name: str, loader: str) -> None:
        self.name, self.loader = name, loader

    @cached_property
    def parts(self) -> tuple[Any, ...]:
        """The model, its image processor and its tokenizer."""
        from oodleak_tools.backbones.loading import best_device, fast_dtype, quieten

        quieten()
        import transformers

        try:
            model = getattr(transformers, self.loader).from_pretrained(self.name)
            readers = [
                kind.from_pretrained(self.name)
                for kind in (transformers.AutoImageProcessor, transformers.AutoTokenizer)
            ]
        except (OSError, ImportError) as error:
            raise InputError(f"Screening needs the model {self.name}, which could not be loaded: {error}") from None
        return model.eval().requires_grad_(False).to(best_device(), fast_dtype(best_device())), *readers

    def pixels(self, image: Image.Image, **options: Any) -> Any:
        model, processor, _ = self.parts
        return processor(image, return_tensors="pt", **options)["pixel_values"].to(model.device, model.dtype)

    def read(self, prompts: list[str]) -> np.ndarray:
        """A unit vector a prompt, kept in the user's cache: ImageNet's take minutes on a CPU."""
        key = xxhash.xxh3_128_hexdigest(repr((self.name, prompts)).encode())
        if not (file := user_cache_path("oodleak") / "prompts" / f"{key}.npy").exists():
            starts = track(range(0, len(prompts), TEXT_BATCH), "Reading the class definitions")
            vectors = np.concatenate([self._read(prompts[at : at + TEXT_BATCH]) for at in starts])
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                np.save(draft, vectors)
        return np.load(file)

    def _read(self, prompts: list[str]) -> np.ndarray:
        model, _, tokenizer = self.parts
        model = getattr(model, "owlvit", model)
        places = model.config.text_config.max_position_embeddings  # both were trained on text padded to it
        tokens = tokenizer(prompts, padding="max_length", max_length=places, truncation=True, return_tensors="pt")
        return _unit(model.get_text_features(tokens["input_ids"].to(model.device)).pooler_output)


@cache
def eyes(whole_model: str = WHOLE_MODEL, region_model: str = REGION_MODEL) -> tuple[Eye, Eye]:
    return Eye(whole_model, "SiglipModel"), Eye(region_model, "OwlViTForObjectDetection")


def look(image: Image.Image, siglip: Eye, owl: Eye) -> Sight:
    """One image at a time, so that its result does not depend on the batch that it came in."""
    model = owl.parts[0]
    patch, largest = model.config.vision_config.patch_size, model.config.vision_config.image_size
    side = min(max(ZOOM * max(image.size), SMALLEST_SIDE), largest) // patch * patch
    grid = model.image_embedder(owl.pixels(image, size={"height": side, "width": side}), True)[0]
    regions, head = grid.flatten(1, 2), model.class_head
    shift, scale = head.logit_shift(regions), head.elu(head.logit_scale(regions)) + 1
    boxes = model.box_predictor(regions, grid, True)
    return Sight(*_views(image, siglip), _unit(head.dense0(regions)[0]), *map(_array, (shift[0], scale[0], boxes[0])))


def _views(image: Image.Image, siglip: Eye) -> tuple[np.ndarray, np.ndarray]:
    """SigLIP pools its patches by attention. Pooling only a tile's gives that tile's view, for no second pass."""
    import torch

    tower = siglip.parts[0].vision_model
    seen = tower(siglip.pixels(image))
    side = tower.config.image_size // tower.config.patch_size
    patches, width = seen.last_hidden_state[0].unflatten(0, (side, side)), max(round(side * TILE_SIDE), 1)
    corners = list(product(np.linspace(0, side - width, TILES_A_SIDE).round().astype(int), repeat=2))
    tiles = tower.head(torch.stack([patches[y : y + width, x : x + width].flatten(0, 1) for y, x in corners]))
    boxes = np.array([(x + width / 2, y + width / 2, width, width) for y, x in corners]) / side
    return _unit(torch.cat([seen.pooler_output, tiles])), boxes


def _array(values: Any) -> np.ndarray:
    return values.float().cpu().numpy()


def _unit(values: Any) -> np.ndarray:
    rows = _array(values)
    return rows / lengths(rows)[:, None]
