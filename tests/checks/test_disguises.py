"""Leaks that something else in the input hides, and sound splits that it makes look like leaks."""

import numpy as np
import pytest

from benchmarks.kinds import Draw
from oodleak_core import audit, open_bundle
from tests.toys import NAMES, World, named


def table(leaked=0):
    """Anomalies are large in the first two of six columns, whose units differ."""
    rng = np.random.default_rng(0)
    fit, id_test, ood_test = (rng.normal(size=(count, 6)) for count in (1000 + leaked, 600, 200))
    fit[:leaked, :2] += 2
    ood_test[:, :2] += 2
    units = 3.0 ** np.arange(6)
    return {"fit": rng.permutation(fit) * units, "id_test": id_test * units, "ood_test": ood_test * units}


def test_an_offset_of_the_ood_rows_hides_no_leak():
    draw = Draw.of(open_bundle("fashion-mnist"), seed=0)
    ood = draw.test[draw.is_ood] + 0.5 * draw.train.std(0) * draw.rng.normal(size=draw.train.shape[1])
    assert audit(draw.train, draw.test[~draw.is_ood], ood).verdict != "no_leak_found"
    assert audit(draw.train[~draw.in_class], draw.test[~draw.is_ood], ood).verdict == "no_leak_found"


@pytest.mark.parametrize(("leaked", "verdict"), [(0, "no_leak_found"), (100, "inconclusive")])
def test_a_column_in_which_only_ood_rows_differ_hides_no_leak(leaked, verdict):
    rng, sets = np.random.default_rng(1), table(leaked)
    sets = {role: np.c_[rows, rng.random(len(rows)) + 5 * (role == "ood_test")] for role, rows in sets.items()}
    result = audit(**sets)
    assert result.verdict == verdict


def test_a_flag_or_a_row_number_clears_nothing():
    sets, starts = table(), {"fit": 0, "id_test": 1000, "ood_test": 1600}
    flagged = {role: np.insert(rows, 0, role == "ood_test", axis=1) for role, rows in sets.items()}
    assert "marked by a flag in feature column 1" in audit(**flagged).reason
    numbered = {role: np.c_[rows, starts[role] + np.arange(len(rows))] for role, rows in sets.items()}
    assert "marked by a row number or a time in feature column 7" in audit(**numbered).reason


def test_another_data_sets_class_numbers_are_not_training_classes():
    sets, labels = World().split()
    result = audit(**sets, fit_labels=labels["fit_labels"] - 1, ood_test_labels=[0] * 80, trained_on=range(5))
    assert result.verdict == "no_leak_found"


def test_a_tables_reordered_columns_are_named():
    sets = table(100)
    assert "its columns in another order" in audit(**sets | {"ood_test": sets["ood_test"][:, ::-1]}).reason


def test_a_code_for_missing_values_makes_no_copies():
    rng = np.random.default_rng(0)
    sets = {role: np.where(rng.random(rows.shape) < 0.05, -999_999, rows) for role, rows in table().items()}
    assert audit(**sets).checks["duplicates"].evidence["pairs"] == []


def test_ood_rows_in_the_id_test_set_clear_nothing():
    world = World()
    sets = world.split()[0]
    others = audit(**sets | {"id_test": np.vstack([sets["id_test"], world.draw([100])[0]])})
    assert others.verdict == "inconclusive" and "ID test rows look like the OOD rows" in others.reason
    copies = audit(**sets | {"id_test": np.vstack([sets["id_test"], sets["ood_test"][:8]])})
    assert copies.checks["duplicates"].status == "inconclusive"


def test_the_validation_set_is_held_to_the_same_standard():
    world = World(classes=7)
    sets = {"fit": world.draw([200] * 6)[0], "id_test": world.draw([0] + [80] * 5)[0]}
    ood = world.draw([0] * 6 + [80])[0]
    assert (
        "like the OOD validation rows"
        in audit(**sets, ood_test=ood, ood_val=world.draw([80])[0]).checks["fit_set"].sentence
    )
    assert audit(**sets, ood_test=ood, ood_val=ood).checks["duplicates"].status == "inconclusive"


@pytest.mark.parametrize(("shares_examples", "status"), [(True, "found"), (False, "not_found")])
def test_a_shared_id_is_a_copy_if_the_features_agree(shares_examples, status):
    world = World()
    sets = world.split()[0]
    if shares_examples:
        sets["fit"][:8] = sets["ood_test"][:8] + 0.6 * world.rng.normal(size=(8, 32))
    ids = {f"{role}_ids": [f"{at if at < 8 else (role, at)}.jpg" for at in range(len(sets[role]))] for role in sets}
    assert audit(**sets, **ids).checks["duplicates"].status == status


@pytest.mark.parametrize(
    ("ood_label", "spare", "status"),
    [(None, "ant", "inconclusive"), ("ants", "ant", "inconclusive"), (None, "bee", "not_checked")],
)
def test_a_training_class_that_no_id_row_has_clears_nothing(ood_label, spare, status):
    sets, labels = World().split()
    labels = named(labels) | {"ood_test_labels": ood_label and [ood_label] * 80}
    assert audit(**sets, **labels, trained_on=[spare, *NAMES[1:]]).checks["training_exposure"].status == status


def test_an_ood_set_may_be_named_for_a_training_class():
    sets = World().split()[0]
    assert audit(**sets | {"ood_test": {"ant": sets["ood_test"]}}, trained_on=NAMES).verdict == "leak"


def test_logits_given_as_features_clear_nothing():
    world = World()
    sets, labels = world.split()
    logits = {role: rows @ world.centres.T - np.square(world.centres).sum(1) / 2 for role, rows in sets.items()}
    assert "look like logits" in audit(**logits, **labels).checks["training_exposure"].sentence


@pytest.mark.parametrize("label", ["", "OOD"])
def test_leaked_rows_are_found_without_an_id_label(label):
    world = World()
    sets, labels = world.split(40)
    sets["id_test"] = np.vstack([world.draw([16])[0], sets["id_test"]])
    fit_labels = np.where(labels["fit_labels"] == 0, label, NAMES[labels["fit_labels"]])
    result = audit(**sets, fit_labels=fit_labels, id_test_labels=[label] * 16 + [*NAMES[labels["id_test_labels"]]])
    assert result.verdict == "leak" and np.mean(result.suspects < 40) > 0.9


def test_shuffled_labels_prove_no_leak():
    draw = Draw.of(open_bundle("fashion-mnist"), seed=0)
    clean = draw.setting("", labelled="fit id_test")
    labels = clean.labels | {"fit_labels": draw.rng.permutation(clean.labels["fit_labels"])}
    result = audit(clean.fit, clean.id_test, clean.ood_test, **labels)
    assert result.verdict != "leak" and "out of step" in result.checks["misfiled_rows"].sentence


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_dying_unit_changes_nothing():
    sets = World().split(200)[0]
    padded = {role: np.c_[rows, 1e-21 * rows[:, 0]].astype(np.float32) for role, rows in sets.items()}
    plain, result = audit(**sets), audit(**padded, treat_as="embeddings")
    assert result.verdict == "leak"
    assert result.fingerprint.decodability == pytest.approx(plain.fingerprint.decodability, abs=0.005)
