import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from oodleak_core import audit
from tests.toys import World


@pytest.fixture
def sets():
    return World().split(test=200)[0]


@pytest.mark.parametrize("noise", [0, 0.05], ids=["exact", "near"])
@pytest.mark.parametrize(("copies", "status"), [(2, "found"), (1, "not_found")])
def test_one_percent_of_the_ood_set_in_the_fit_set_is_a_leak(sets, noise, copies, status):
    sets["fit"][:copies] = sets["ood_test"][:copies] + noise * np.random.default_rng(0).normal(size=32)
    result = audit(**sets)
    finding = result.checks["duplicates"]
    assert (finding.status, finding.rows.tolist()) == (status, list(range(copies)))
    assert finding.evidence["pairs"][0]["near" if noise else "exact"] == copies
    assert bool(finding.notes) == (status == "not_found")
    assert (f"finds a leak. {copies} of 200 OOD test rows" in result.reason) == (status == "found")
    inside, outside = result.sides("knn")
    expected = roc_auc_score([0] * len(inside) + [1] * (200 - copies), np.r_[inside, outside[copies:]])
    assert finding.evidence["auroc_without_copies"]["knn"] == pytest.approx(expected)


def test_id_test_rows_in_the_fit_set_are_a_warning(sets):
    sets["id_test"][:100] = sets["fit"][:100]
    result = audit(**sets)
    assert result.verdict == "no_leak_found"
    assert str(result.checks["duplicates"].notes[0]).startswith("Warning: 100 of 1,000 ID test rows")


def test_near_copies_between_wide_test_sets_are_a_warning():
    sets = World(width=400).split()[0]
    sets["id_test"][:10] = sets["ood_test"][:10] + 0.2 * np.random.default_rng(0).normal(size=(10, 400))
    (pair,) = audit(**sets).checks["duplicates"].evidence["pairs"]
    assert (pair["copied_in"], pair["near"], pair["rows"]) == ("id_test", 10, list(range(10)))


def test_validation_sets_are_searched(sets):
    assert audit(**sets, ood_val=sets["fit"][:50]).judgement.found == ["duplicates"]
    result = audit(**sets, ood_val=sets["ood_test"][:50], id_val=sets["id_test"][:50])
    pairs = [(pair["set"], pair["copied_in"], pair["share"]) for pair in result.checks["duplicates"].evidence["pairs"]]
    assert pairs == [("id_val", "id_test", 1), ("ood_val", "ood_test", 1)]


@pytest.mark.parametrize("value", [0, 1.5])
def test_placeholders_are_a_note(sets, value):
    for rows in sets.values():
        rows[::25] = value * (1 + 1e-6 * np.random.default_rng(len(rows)).normal(size=rows[::25].shape))
    result = audit(**sets)
    assert result.verdict == "no_leak_found"
    assert tuple(map(str, result.checks["duplicates"].notes)) == (
        "Blank rows, or placeholders that repeat, were set aside: 40 fit rows, 40 ID test rows and 8 OOD test rows.",
    )
    assert result.checks["duplicates"].evidence["placeholders"]["ood_test"] == list(range(0, 200, 25))


@pytest.mark.parametrize("width", [2, 3, 8])
def test_chance_neighbours_in_few_dimensions_are_no_copies(width):
    assert audit(**World(width=width, spread=2).split(train=600)[0]).checks["duplicates"].status == "not_found"
