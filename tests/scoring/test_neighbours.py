import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from oodleak_core.scoring import gaussian, neighbours, products
from oodleak_core.scoring.device import torch_device
from tests.toys import World

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=["float32", "int8", *DEVICES])
def path(request, monkeypatch):
    """Send a small search down each path that a large one can take."""
    monkeypatch.setattr(neighbours, "ROWS_AT_ONCE", 256)
    monkeypatch.setattr(neighbours, "QUERY_VALUES", 100 * 64)
    monkeypatch.setattr(products, "QUERIES_AT_ONCE", 64)
    if request.param == "int8":
        monkeypatch.setattr(products, "is_large", lambda work: True)
    elif request.param in DEVICES:
        monkeypatch.setattr(products, "device_for", lambda work: torch_device(request.param))


SHAPES = {
    "plain": lambda rows: rows,
    "sparse": lambda rows: np.maximum(rows - 1, 0) ** 3,
    "one huge feature": lambda rows: rows * np.r_[200, np.ones(63)],
    "far from the origin": lambda rows: rows + 300,
    "repeats and zeros": lambda rows: np.where(np.arange(len(rows))[:, None] % 3, rows, 0),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_search_finds_the_true_distances(path, shape):
    world = World(width=64)
    rows, queries = (SHAPES[shape](world.draw([count] * 6)[0]).astype("f") for count in (300, 30))
    found = neighbours.search(queries, rows, 50)
    truth = cdist(normalize(queries.astype(float)), normalize(rows.astype(float)))
    assert found.distances == pytest.approx(np.sort(truth)[:, :50], rel=5e-3, abs=1e-3)
    assert np.take_along_axis(truth, found.rows, 1) == pytest.approx(found.distances, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_moments_are_the_same_through_torch(device, monkeypatch):
    rows = World().draw([100] * 6)[0]
    monkeypatch.setattr(gaussian, "device_for", lambda work: torch_device(device))
    assert gaussian.Moments.of(rows).covariance() == pytest.approx(np.cov(rows.T, bias=True), abs=1e-4)
