"""Decoding pictures of every depth, and finding their copies by perceptual hash."""

import io
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from oodleak_core import open_bundle
from oodleak_core.checks.evidence import pixel_copies as copies
from oodleak_core.checks.evidence.pixel_copies import pixel_copies
from oodleak_tools.sources.pictures import open_image
from oodleak_tools.sources.pixel_hash import pixel_hash

GREY = np.random.default_rng(0).integers(10, 240, size=(16, 16))


def reopened(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return open_image(file)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ((GREY * 257).astype(np.uint16), "PNG"),
        ((GREY * 257).astype(np.uint16), "PPM"),
        ((GREY * 16).astype(np.uint16), "PNG"),
        ((GREY * 4).astype(">u2"), "TIFF"),
        (GREY.astype(np.int32), "TIFF"),
        ((GREY * 257).astype(np.int32), "TIFF"),
        ((GREY / 255).astype(np.float32), "TIFF"),
        (GREY.astype(np.float32), "TIFF"),
    ],
)
def test_a_deep_picture_is_the_one_that_it_was_made_from(values, kind):
    assert np.array_equal(np.asarray(reopened(Image.fromarray(values), kind))[..., 0], GREY)


@pytest.mark.parametrize(
    "values",
    [
        (GREY + 29_000).astype(np.uint16),
        (GREY * 9 - 1000).astype(np.int32),
        (GREY << 20).astype(np.int32),
        (GREY / 1e6).astype(np.float32),
    ],
)
def test_a_picture_outside_the_usual_ranges_is_stretched(values):
    stretched = 255 * (GREY - GREY.min()) / np.ptp(GREY)
    assert np.asarray(reopened(Image.fromarray(values), "TIFF"))[..., 0] == pytest.approx(stretched, abs=0.51)


@pytest.mark.parametrize("scale", [16, 257])
def test_twelve_and_sixteen_bits_of_colour_in_a_png(scale):
    colours = np.stack([GREY, GREY.T, 249 - GREY], 2)
    lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in colours * scale)
    chunks = [b"IHDR" + struct.pack(">2I5B", 16, 16, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(lines), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    assert np.array_equal(open_image(io.BytesIO(b"\x89PNG\r\n\x1a\n" + b"".join(framed))), colours)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_ground_shows(mode, ink):
    drawn = GREY > 128
    image = Image.fromarray(np.stack([np.full(GREY.shape, ink)] * 3 + [drawn * 255], 2).astype(np.uint8)).convert(mode)
    assert np.array_equal(np.asarray(reopened(image, "PNG"))[..., 0], np.where(drawn, ink, 255 - ink))


def hashes(images):
    return np.array([pixel_hash(image) for image in images])


def test_mirrored_resized_and_reencoded_clothes_are_found_and_no_others():
    stored = pd.read_parquet(open_bundle("fashion-mnist").folder / "previews.parquet")["image"]
    images = [open_image(io.BytesIO(data)) for data in stored[:2000]]
    fit = hashes(images[:1500])
    assert len(pixel_copies(hashes(images[1500:]), fit)[0]) == 0
    for change in (
        ImageOps.mirror,
        ImageOps.flip,
        lambda image: image.resize((90, 64)),
        lambda image: reopened(ImageOps.mirror(image), "JPEG", quality=90),
    ):
        rows, partners = pixel_copies(hashes(map(change, images[:100])), fit)
        assert np.array_equal(rows, partners) and len(rows) >= 95


def test_plain_pictures_and_one_product_on_a_jig_are_no_copies():
    rng, ramp = np.random.default_rng(0), np.linspace(0, 255, 40).astype(np.uint8)
    plain = [Image.new("RGB", (9, 9), shade) for shade in ("black", "white", "teal")]
    plain += [Image.fromarray(np.tile(line, (40, 1))) for line in (ramp, rng.permutation(ramp))]
    assert not hashes(plain).any()
    product = np.kron(GREY, np.ones((4, 4)))
    shots = hashes(Image.fromarray((product + rng.normal(0, 5, product.shape)).astype(np.uint8)) for _ in range(80))
    assert np.unpackbits(shots[0] ^ shots[1]).sum() < copies.MOST_DIFFERING_BITS
    assert len(pixel_copies(shots[:40], shots[40:])[0]) == 0


@given(st.integers(0, 10**6), st.integers(0, 12))
def test_the_search_agrees_with_comparing_every_pair(seed, flips):
    rng = np.random.default_rng(seed)
    others, queries = (rng.random((count, 256)) < 0.5 for count in (60, 30))
    queries[:10] = others[rng.permutation(60)[:10]] ^ [rng.permutation(256) < flips for _ in range(10)]
    queries[10], others[0] = False, False
    close = ((queries[:, None] != others).sum(2) <= copies.MOST_DIFFERING_BITS) & others.any(1)
    assert np.array_equal(pixel_copies(np.packbits(queries, 1), np.packbits(others, 1)), np.nonzero(close))


def test_one_picture_repeated_gives_every_row_a_pair_and_not_all_pairs():
    distinct = np.random.default_rng(0).integers(256, size=(50, 32), dtype=np.uint8)
    repeated = np.repeat(distinct[:1], 400, 0)
    rows, partners = pixel_copies(repeated, np.concatenate([repeated, distinct[1:]]))
    assert set(rows) == set(partners) == set(range(400)) and len(rows) < 400**2 / 4
