"""Pictures that are copies of each other by their perceptual hashes, whatever a backbone made of them."""

import numpy as np
import pandas as pd


def pixel_copies(hashes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of copies: rows of `hashes`, and the rows of `others` that they match. Zeros are no hash."""
    sides = [pd.DataFrame({"hash": list(map(bytes, side))})[side.any(1)].reset_index() for side in (hashes, others)]
    pairs = sides[0].merge(sides[1], on="hash")
    return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()
