"""False pairs and missed copies of the perceptual hash: python -m benchmarks.pixel_hashes SOURCE... [--root FOLDER]

Each source is read as `oodleak embed` reads it. Its other rows are searched for in its fit set, untouched, and then
altered copies of fit rows are. `--show FOLDER` saves the pairs among untouched rows side by side, to be looked at.
"""

import argparse
import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from oodleak_core.checks.evidence.pixel_copies import pixel_copies
from oodleak_tools.embedding.job import Job
from oodleak_tools.embedding.selection import select_rows
from oodleak_tools.sources.layout import Reading
from oodleak_tools.sources.pixel_hash import pixel_hash
from oodleak_tools.sources.source import open_source

COPIES, SHOWN_PIXELS, PAIRS_IN_A_ROW = 300, 64, 8


def as_jpeg(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def scaled(image: Image.Image, factor: float) -> Image.Image:
    return ImageOps.scale(image, factor, Image.Resampling.BILINEAR)


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Mirrored": ImageOps.mirror,
    "× 2": lambda image: scaled(image, 2),
    "× ¾": lambda image: scaled(image, 0.75),
    "JPEG 90": lambda image: as_jpeg(image, 90),
    "JPEG 75": lambda image: as_jpeg(image, 75),
    "JPEG 50": lambda image: as_jpeg(image, 50),
    "Mirrored, × 2, JPEG 75": lambda image: as_jpeg(scaled(ImageOps.mirror(image), 2), 75),
    "5% cropped": lambda image: ImageOps.crop(image, max(1, min(image.size) // 20)),
}


def hashes(images: Iterable[Image.Image]) -> np.ndarray:
    return np.array([pixel_hash(image) for image in images])


def measure(
    name: str,
    fit: list[Image.Image],
    others: list[Image.Image],
    labels: tuple[np.ndarray, np.ndarray],
    show: Path | None,
) -> None:
    fit_hashes, other_hashes = hashes(fit), hashes(others)
    rows, partners = pixel_copies(other_hashes, fit_hashes)
    unhashed = np.mean(~np.concatenate([fit_hashes, other_hashes]).any(1))
    cells = [name, f"{len(others):,} in {len(fit):,}", f"{unhashed:.1%}", str(len(set(rows)))]
    cells.append(str(len(set(rows[labels[1][rows] != labels[0][partners]]))))
    originals = np.random.default_rng(0).permutation(len(fit))[:COPIES]
    for change in CHANGES.values():
        found, matches = pixel_copies(hashes(change(fit[row]) for row in originals), fit_hashes)
        cells.append(f"{np.sum(originals[found] == matches) / len(originals):.0%}")
    print(f"| {' | '.join(cells)} |", flush=True)
    if show and len(rows):
        first_partners = dict(zip(rows[::-1], partners[::-1], strict=True))
        sheet([(others[row], fit[partner]) for row, partner in first_partners.items()]).save(show / f"{name}.png")


def sheet(pairs: list[tuple[Image.Image, Image.Image]]) -> Image.Image:
    step = 2 * SHOWN_PIXELS + 8
    page = Image.new("RGB", (PAIRS_IN_A_ROW * step, -(-len(pairs) // PAIRS_IN_A_ROW) * (SHOWN_PIXELS + 8)), "teal")
    for number, pair in enumerate(pairs):
        line, column = divmod(number, PAIRS_IN_A_ROW)
        for side, image in enumerate(pair):
            corner = (column * step + side * SHOWN_PIXELS, line * (SHOWN_PIXELS + 8))
            page.paste(image.resize((SHOWN_PIXELS, SHOWN_PIXELS)), corner)
    return page


def on_a_jig(product: Image.Image, shift: float, rng: np.random.Generator, defect: bool) -> Image.Image:
    """One picture as a fixed camera would take it again: moved by about `shift` pixels, with noise and a small spot."""
    moved = product.rotate(0, Image.Resampling.BILINEAR, translate=tuple(rng.normal(0, shift, 2)))
    if defect:
        x, y = rng.integers(10, product.width - 10, 2)
        ImageDraw.Draw(moved).ellipse((x - 2, y - 2, x + 2, y + 2), "black")
    return Image.fromarray((np.asarray(moved) + rng.normal(0, 3, (*moved.size, 1))).clip(0, 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--root", type=Path)
    parser.add_argument("--show", type=Path)
    options = parser.parse_args()
    header = ["Source", "Rows searched", "No hash", "Paired", "With another class", *CHANGES]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in options.sources:
        source = open_source(name, Reading((options.root,) if options.root else ()))
        roles = select_rows(source, Job(""))["role"].dropna()
        labels = source.rows.loc[roles.index, "label"].to_numpy()
        images = {row: image for row in roles.index if isinstance(image := source.load(row), Image.Image)}
        fit, others = ([images[row] for row in roles.index[mask]] for mask in (roles == "fit", roles != "fit"))
        measure(
            Path(name).stem.removeprefix("torchvision:"),
            fit,
            others,
            (labels[roles == "fit"], labels[roles != "fit"]),
            options.show,
        )
    rng, product = np.random.default_rng(0), fit[0].resize((128, 128))
    for shift in (0.2, 3):
        good, spotted = ([on_a_jig(product, shift, rng, defect) for _ in range(300)] for defect in (False, True))
        measure(f"one picture on a jig, ±{shift} px", good, spotted, (np.zeros(300), np.ones(300)), None)


if __name__ == "__main__":
    main()
