"""Rows on the wrong side: OOD rows under ID labels, and ID rows in an OOD set."""

import numpy as np
import pytest

from oodleak_core import audit, repair
from tests.toys import NAMES, World, named


def misfiled(in_fit, in_id_test=0, train=400):
    """The first rows of the fit and ID test sets are ants, under other names."""
    world = World()
    sets, labels = world.split(in_fit, train=train, test=train // 2)
    sets["id_test"] = np.vstack([world.draw([in_id_test])[0], sets["id_test"]])
    labels["id_test_labels"] = np.r_[np.zeros(in_id_test, int), labels["id_test_labels"]]
    for name in ("fit_labels", "id_test_labels"):
        labels[name] = np.where(labels[name] == 0, 1 + np.arange(len(labels[name])) % 5, labels[name])
    return sets | named(labels)


@pytest.mark.parametrize("has_ood_labels", [True, False])
def test_misfiled_rows_are_named_in_both_sets_with_the_class_that_they_resemble(has_ood_labels):
    split = misfiled(30, 15)
    result = audit(**split if has_ood_labels else split | {"ood_test_labels": None})
    finding = result.checks["misfiled_rows"]
    assert result.judgement.found == ["misfiled_rows"]
    for role, planted in (("fit", 30), ("id_test", 15)):
        assert set(range(planted)) >= set(rows := finding.evidence["rows_by_set"][role]) and len(rows) > 0.7 * planted
    assert set(result.suspects_table()["resembles"]) == {"ant" if has_ood_labels else "the OOD rows"}
    assert result.leaked_rows.low <= 30 <= result.leaked_rows.high
    assert result.checks["fit_set"].status == "inconclusive"  # and so not green beside the leak
    assert repair(result).approximate


def test_stray_label_noise_is_a_note_with_its_rows():
    result = audit(**misfiled(3))
    assert (result.verdict, set(result.suspects)) == ("no_leak_found", {0, 1, 2})
    assert "Stray label noise: 3 fit rows may belong to ant" in result.checks["misfiled_rows"].notes[0].text


def test_a_mislabelled_ood_row_is_listed():
    split = misfiled(0)
    split["ood_test"] = np.vstack(
        [split["ood_test"], World().draw([0] * 5 + [3])[0], World(classes=7).draw([0] * 6 + [99])[0]]
    )
    split["ood_test_labels"] = np.r_[split["ood_test_labels"], ["ant"] * 3, ["gnu"] * 99]
    evidence = audit(**split).checks["misfiled_rows"].evidence
    assert set(evidence["rows_by_set"]["ood_test"]) <= {200, 201, 202}
    assert set(evidence["resembles"]["ood_test"]) == {"fox"}


@pytest.mark.parametrize("role", ["ood_test", "ood_val"])
@pytest.mark.parametrize("counts", [[12] * 5, [60], [80] * 5], ids=["a quarter", "one class", "two thirds"])
def test_id_rows_in_an_ood_set_are_counted_and_named(role, counts):
    world = World()
    sets, labels = world.split(test=180)
    sets[role] = world.draw([180, *counts])[0]
    result = audit(**sets, fit_labels=NAMES[labels["fit_labels"]])
    evidence = result.checks["id_in_ood"].evidence[role]
    assert result.verdict != "no_leak_found" and result.checks["id_in_ood"].status == "inconclusive"
    assert evidence["share"] == pytest.approx(sum(counts) / len(sets[role]), abs=0.1)
    assert np.mean(np.array(evidence["rows"]) >= 180) > 0.8


@pytest.mark.parametrize("marks", ["is_ood", "label"])
def test_marks_beat_the_estimate_and_repair_removes_just_those(marks):
    world = World()
    sets, labels = world.split(100)
    sets["fit"] = np.vstack(
        [sets["fit"], world.draw([40])[0] + 0.45 * (world.centres[1] - world.centres[0])]
    )  # look-alikes, which the data calls ID
    fit_labels = np.r_[np.full(100, -1), labels["fit_labels"][100:], np.ones(40, int)]
    known = (
        {"fit_is_ood": fit_labels == -1}
        if marks == "is_ood"
        else {"fit_labels": fit_labels, "id_test_labels": labels["id_test_labels"]}
    )
    result = audit(**sets, **known)
    assert (result.verdict, vars(result.leaked_rows)) == ("leak", {"estimate": 100, "low": 100, "high": 100})
    assert repair(result).removed["row"].tolist() == list(range(100))


def test_a_few_copies_do_not_replace_the_estimate():
    sets = World().split(90)[0]
    sets["fit"][:12] = sets["ood_test"][:12]
    result = audit(**sets)
    assert result.leaked_rows.estimate == pytest.approx(90, rel=0.15)
    assert repair(result).removed["by"].value_counts()["copy"] == 12


def test_names_that_the_test_sets_share_are_a_leak_without_fit_labels():
    world = World()
    (fit, _), (id_test, labels) = world.draw([200] * 6), world.draw([80] * 6)
    result = audit(fit, id_test, world.draw([80])[0], id_test_labels=NAMES[labels], ood_test_labels=["Ant"] * 80)
    assert result.judgement.found == ["class_twins"] and np.mean(result.suspects < 200) > 0.85


def test_letters_that_differ_only_in_case_are_two_classes():
    sets, labels = World().split()
    letters = {name: np.array(list("aABCDE"))[values] for name, values in labels.items()}
    assert audit(**sets, **letters, trained_on=list("ABCDE")).verdict == "no_leak_found"
