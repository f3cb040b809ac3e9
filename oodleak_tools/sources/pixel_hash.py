"""A perceptual hash of a picture. oodleak_core/checks/evidence/pixel_copies.py compares them."""

import numpy as np
import scipy.fft
from PIL import Image

from oodleak_core.checks.evidence.pixel_copies import FREQUENCIES, HASH_BYTES

SIDE = 64
# The constant frequency is left out: it holds the brightness, and any border or band that many pictures share.
WAVES = scipy.fft.dct(np.eye(SIDE), norm="ortho", axis=0)[1 : FREQUENCIES + 1]
# Rounding to 8 bits moves a coefficient by about 0.3, so the sign of one under this says nothing of the picture.
FAINT = 0.5
MOST_FAINT = 0.25  # of the coefficients


def pixel_hash(image: Image.Image) -> np.ndarray:
    """The signs of the picture's lowest cosine frequencies, as bytes. Zeros if it is too plain to tell from others."""
    grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC), np.float64)
    coefficients = WAVES @ grey @ WAVES.T
    if np.mean(np.abs(coefficients) < FAINT) > MOST_FAINT:
        return np.zeros(HASH_BYTES, np.uint8)
    return np.packbits(coefficients > 0)
