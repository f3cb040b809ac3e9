import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from oodleak_core import InputError, Rule, audit
from oodleak_core.sets import arrays
from tests.toys import World

SETS = World().split(100, train=100, test=50)[0]


def aurocs(result):
    return [found.auroc for found in result.metrics.values()]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda rows: torch.tensor(rows, requires_grad=True)[:, :, None, None],
        lambda rows: rows.astype(float) * 1e-30,
        lambda rows: rows.astype(float) * 1e60,
    ],
    ids=["frame", "list", "fortran", "tensor", "tiny", "huge"],
)
def test_container_and_scale_do_not_matter(convert):
    result = audit(**{name: convert(rows) for name, rows in SETS.items()})
    assert result.verdict == "leak"
    assert aurocs(result) == pytest.approx(aurocs(audit(**SETS)), abs=1e-3)


def test_a_read_only_memory_map_in_many_blocks(tmp_path, monkeypatch):
    np.save(tmp_path / "fit.npy", SETS["fit"].astype(float))
    expected = audit(**SETS)
    monkeypatch.setattr(arrays, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(arrays, "HEAP_BYTES", 1000)
    result = audit(**{**SETS, "fit": np.load(tmp_path / "fit.npy", mmap_mode="r")})
    assert aurocs(result) == pytest.approx(aurocs(expected), abs=1e-3)
    assert result.leaked_rows == expected.leaked_rows


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fit": SETS["fit"][:, :5]}, "fit has 5, id_test has 32"),
        ({"fit": SETS["fit"][0]}, "must be 2-D"),
        ({"ood_test": SETS["ood_test"][:2]}, "ood_test has 2 rows"),
        ({"id_test": np.where(np.eye(250, 32, -7), np.nan, 1)}, "row 7, feature 0"),
        ({"fit": [["a"] * 32] * 9}, "real numbers"),
        ({"fit": np.broadcast_to(0.0, (10**9, 32))}, "the limits are"),
        ({"fit_labels": [1, 2]}, "2 labels for 600 rows"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        audit(**{**SETS, **change})


@given(st.integers(0, 999), st.lists(st.integers(5, 40), min_size=3, max_size=3), st.integers(1, 9), st.integers(1, 50))
def test_degenerate_data_gives_a_valid_result(seed, sizes, width, values):
    rng = np.random.default_rng(seed)
    sets = [rng.integers(values, size=(size, width)) for size in sizes]
    labels = {f"{name}_labels": rng.integers(3, size=len(rows)) for name, rows in zip(SETS, sets, strict=True)}
    result = audit(*sets, **(labels if seed % 2 else {}))
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert all(0 <= area["low"] <= area["auroc"] <= area["high"] <= 1 for area in found["detectors"].values())
    assert 0 <= result.leaked_rows.low <= result.leaked_rows.estimate <= result.leaked_rows.high <= sizes[0]
    assert len(set(found["suspects"])) == len(found["suspects"])
    assert result.reason[:30] in repr(result)


def test_the_rule_moves_the_fingerprint_and_not_the_verdict():
    lax, strict = audit(**SETS, rule=Rule(detectable=1)), audit(**SETS, rule=Rule(detectable=0.1))
    assert (lax.fingerprint.fired, strict.fingerprint.fired, strict.verdict) == (True, False, "leak")


def test_a_small_audit_loads_neither_torch_nor_umap():
    program = (
        "import sys, numpy; from oodleak_core import *; audit(*numpy.random.rand(3, 60, 4));"
        "print({'torch', 'umap', 'streamlit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
