"""Pictures that are copies of each other by their perceptual hashes, whatever a backbone made of them.

A hash is the signs of a picture's 16 × 16 lowest cosine frequencies, row by row. docs/embedding.md has the
measurements behind the constants.
"""

import numpy as np

FREQUENCIES = 16
HASH_BYTES = FREQUENCIES**2 // 8
MOST_DIFFERING_BITS = 24
# Photographs of one product from one camera are all alike. A copy must be this many bits nearer than those.
LOOK_ALIKE_MARGIN = 40
LOOK_ALIKE_RANK, LOOK_ALIKE_SAMPLE = 5, 1024
# Two hashes are compared if they agree on every bit of some key. At 24 differing bits, 99% of pairs do.
KEYS, KEY_BITS = 56, 24
MOST_PARTNERS = 4  # under one key, so that a picture which is repeated a thousand times gives no million pairs
LOWER_HALF = np.uint64(2**32 - 1)
ODD_FREQUENCIES = np.tile([True, False], (FREQUENCIES, FREQUENCIES // 2))
MIRRORS = np.packbits([np.zeros_like(ODD_FREQUENCIES), ODD_FREQUENCIES, ODD_FREQUENCIES.T], axis=2).reshape(3, -1)


def pixel_copies(hashes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of copies: rows of `hashes`, and the rows of `others` that they match. Zeros are no hash.

    Where many rows on both sides are one picture, each row is in some pair, but not every pair is listed.
    """
    rows, other_rows = (np.flatnonzero(side.any(1)) for side in (hashes, others))
    if not len(rows) or not len(other_rows) or {hashes.shape[1], others.shape[1]} != {HASH_BYTES}:
        return rows[:0], other_rows[:0]
    # Mirroring a picture flips the signs of its odd frequencies along that axis.
    queries = _words(np.concatenate([hashes[rows] ^ mirror for mirror in MIRRORS]))
    targets = _words(others[other_rows])
    at, other_at = _close_pairs(queries, targets)
    matched, places = np.unique(at, return_inverse=True)
    look_alike = _look_alike_distance(queries[matched], targets)[places]
    is_copy = _distance(queries[at], targets[other_at]) + LOOK_ALIKE_MARGIN <= look_alike
    pairs = np.unique([rows[at[is_copy] % len(rows)], other_rows[other_at[is_copy]]], axis=1)
    return pairs[0], pairs[1]


def _words(hashes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(hashes, np.uint8).view(np.uint64)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.bitwise_count(first ^ second).sum(-1)


def _close_pairs(queries: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Locality-sensitive hashing by bit sampling, which sorts the rows and never compares all pairs."""
    rng = np.random.default_rng(0)
    mixers = rng.integers(2**63, size=queries.shape[1], dtype=np.uint64) * 2 + 1
    found = []
    for _ in range(KEYS):
        chosen = _words(np.packbits(rng.permutation(FREQUENCIES**2) < KEY_BITS))
        (keys, rows), (other_keys, other_rows) = (_by_key((side & chosen) @ mixers) for side in (queries, targets))
        ahead, other_ahead = _first_partners(keys, other_keys)
        other_back, back = _first_partners(other_keys, keys)
        at, other_at = rows[np.append(ahead, back)], other_rows[np.append(other_ahead, other_back)]
        is_close = _distance(queries[at], targets[other_at]) <= MOST_DIFFERING_BITS
        found.append(at[is_close] * len(targets) + other_at[is_close])
    return np.divmod(np.unique(np.concatenate(found)), len(targets))


def _by_key(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys' upper halves in order, and their rows. With the row in the lower half, a sort beats argsort."""
    packed = np.sort((keys & ~LOWER_HALF) | np.arange(len(keys), dtype=np.uint64))
    return packed & ~LOWER_HALF, (packed & LOWER_HALF).astype(int)


def _first_partners(keys: np.ndarray, other_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of `keys` with the first few of the sorted `other_keys` that equal it."""
    starts = np.searchsorted(other_keys, keys)
    met = np.flatnonzero(other_keys.take(starts, mode="clip") == keys)
    counts = np.searchsorted(other_keys, keys[met], "right") - starts[met]
    at, rank = np.nonzero(np.arange(MOST_PARTNERS) < counts[:, None])
    return met[at], starts[met[at]] + rank


def _look_alike_distance(queries: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How far each query is from its fifth nearest in a sample of the distinct targets."""
    distinct = np.unique(targets, axis=0)
    sample = distinct[np.random.default_rng(0).permutation(len(distinct))[:LOOK_ALIKE_SAMPLE]]
    if len(sample) < LOOK_ALIKE_RANK:
        return np.full(len(queries), FREQUENCIES**2)
    return np.array(
        [np.partition(_distance(query, sample), LOOK_ALIKE_RANK - 1)[LOOK_ALIKE_RANK - 1] for query in queries]
    )
