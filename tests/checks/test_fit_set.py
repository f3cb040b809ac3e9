import numpy as np
import pytest

from oodleak_core import audit
from oodleak_core.views.text import fingerprint_line
from tests.toys import World


@pytest.mark.parametrize("leaked", [200, 50])
def test_a_leak_is_found_counted_and_named_without_labels(leaked):
    result = audit(**World().split(leaked)[0])
    assert result.verdict == "leak"
    assert result.leaked_rows.low <= leaked <= result.leaked_rows.high
    assert np.mean(result.suspects[:leaked] < leaked) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_a_clean_split_states_the_leak_it_would_catch(seed):
    result = audit(**World(seed).split()[0])
    assert (result.verdict, len(result.suspects)) == ("no_leak_found", 0)
    assert f"a leak of {result.checks['fit_set'].evidence['smallest_catch']} rows" in result.reason


@pytest.mark.parametrize("wrong", ["one class", "any class"])
def test_leaked_rows_with_wrong_labels_are_found(wrong):
    sets, labels = World().split(80)
    labels["fit_labels"][:80] = 1 if wrong == "one class" else np.arange(80) % 5 + 1
    result = audit(**sets, **labels)
    assert result.checks["fit_set"].status == "found"
    assert result.leaked_rows.estimate == pytest.approx(80, rel=0.15)


def test_a_rare_look_alike_is_no_leak_and_labels_explain_it():
    world = World()
    world.centres[1] = world.centres[0] + 0.35
    (fit, fit_labels), (id_test, id_labels) = world.draw([0] + [900] * 5), world.draw([0, 60, 600, 600, 600, 600])
    sets = {"fit": fit, "id_test": id_test, "ood_test": world.draw([400])[0]}
    unlabelled = audit(**sets)
    assert unlabelled.verdict == "inconclusive"
    assert "The fit and ID test sets differ" in unlabelled.reason
    assert audit(**sets, fit_labels=fit_labels, id_test_labels=id_labels).verdict == "no_leak_found"


@pytest.mark.parametrize("labelled", [True, False])
def test_one_leaked_class_among_twenty(labelled):
    world = World(classes=30, width=48)
    fit, id_test = world.draw([80] + [0] * 19 + [150] * 10)[0], world.draw([0] * 20 + [80] * 10)[0]
    ood_test, labels = world.draw([60] * 20)
    result = audit(fit, id_test, ood_test, ood_test_labels=labels if labelled else None)
    assert result.verdict == "leak"
    assert np.mean(result.suspects < 80) > 0.9
    found = [name for name, entry in result.checks["fit_set"].evidence["classes"].items() if entry["status"] == "found"]
    assert found == ["0"] * labelled


@pytest.mark.parametrize(("name", "rows"), [("id_test", 8), ("ood_test", 6)])
def test_tiny_sets_cannot_clear_a_split(name, rows):
    sets, _ = World().split()
    result = audit(**{**sets, name: sets[name][:: len(sets[name]) // rows]})
    assert result.verdict == "inconclusive"
    assert "a whole class could have been missed" in result.reason


def test_an_oversampled_fit_set_is_no_leak():
    sets, _ = World(spread=0.5).split()
    nearest = np.argsort(np.linalg.norm(sets["fit"] - sets["ood_test"].mean(0), axis=1))[:10]
    assert audit(**{**sets, "fit": np.vstack([sets["fit"], *[sets["fit"][nearest]] * 30])}).verdict == "no_leak_found"


def test_a_class_below_chance_is_explained_and_hard_but_clean():
    world = World()
    sets, labels = world.split()
    sets["ood_test"] = world.centres[2] + 0.4 * (sets["ood_test"] - world.centres[0]) + 3.5 * np.eye(32)[0]
    result = audit(**sets, fit_labels=labels["fit_labels"], id_test_labels=labels["id_test_labels"])
    assert (result.verdict, result.fingerprint.fired) == ("no_leak_found", True)
    assert "A hard class can make it fire without a leak." in fingerprint_line(result)
    (entry,) = result.below_chance
    assert (entry.nearest_id_class, sorted(entry.auroc_by_id_class)) == ("2", list("12345"))
    assert np.mean(list(entry.auroc_by_id_class.values())) == pytest.approx(entry.auroc)
