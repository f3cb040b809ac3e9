import numpy as np
import pytest

from oodleak_core import audit
from tests.toys import World, named


def in_every_set():
    world = World()
    (fit, labels), id_test = world.draw([200] * 6), world.draw([80] * 6)[0]
    return {"fit": fit, "id_test": id_test, "ood_test": world.draw([80])[0]}, labels


def test_a_class_in_the_id_test_set_too_is_a_twin():
    sets, labels = in_every_set()
    result = audit(**sets, fit_labels=labels)
    assert result.judgement.found == ["class_twins"]
    assert sorted(result.suspects) == list(range(200))
    assert result.leaked_rows.estimate == 200


def test_without_labels_a_class_in_every_set_is_not_cleared():
    result = audit(**in_every_set()[0])
    assert (result.verdict, result.checks["class_twins"].status) == ("inconclusive", "inconclusive")
    assert np.mean(result.suspects < 200) > 0.8


@pytest.mark.parametrize(("ood_label", "status"), [("BEE ", "found"), ("wasp", "not_found")])
def test_a_shared_name_is_a_twin(ood_label, status):
    sets, labels = World().split()
    result = audit(**sets, fit_labels=named(labels)["fit_labels"], ood_test_labels=[ood_label] * 80)
    assert result.checks["class_twins"].status == status


@pytest.mark.parametrize("spell", [int, float, str, "class_{}".format])
def test_shared_numbers_are_no_evidence(spell):
    sets, labels = World().split()
    labels["ood_test_labels"] += 3
    spelled = {key: [spell(label) for label in values] for key, values in labels.items()}
    result = audit(**sets, **spelled, trained_on=map(spell, range(1, 6)))
    assert (result.verdict, result.checks["training_exposure"].status) == ("no_leak_found", "not_checked")


def test_a_similar_but_separable_class_is_a_note():
    world = World()
    world.centres[0] = world.centres[1] + 0.35
    sets, labels = world.split()
    twins = audit(**sets, **named(labels)).checks["class_twins"]
    assert twins.status == "not_found"
    assert "ant and bee" in twins.notes[0].text


@pytest.mark.parametrize(
    ("trained_on", "status"), [(None, "not_checked"), (["bee", "cat"], "not_found"), ({"Ant", "bee"}, "found")]
)
def test_exposure_is_a_leak_even_with_a_clean_fit_set(trained_on, status):
    sets, labels = World().split()
    result = audit(**sets, **named(labels), trained_on=trained_on)
    assert (result.checks["training_exposure"].status, result.checks["fit_set"].status) == (status, "not_found")
    assert (result.verdict == "leak") == (status == "found")


def test_exposure_by_number_needs_one_numbering():
    sets, labels = World().split()
    assert audit(**sets, **labels, trained_on=np.arange(6)).judgement.found == ["training_exposure"]
    assert audit(**sets, trained_on=["ant"]).checks["training_exposure"].status == "not_checked"
