"""What must hold before a split is cleared: like preprocessing, independent rows, and no earlier repair."""

import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.kinds import CHANGES, Draw
from oodleak_core import Explorer, Setting, audit, audit_files, compare, open_bundle, repair
from oodleak_core.explorer.notebook import explore
from tests.toys import NAMES, World, named, write_bundle


@pytest.mark.parametrize(
    ("role", "change", "words"),
    [
        ("ood_test", "L2-normalised", "The OOD test set is L2-normalised"),
        ("ood_test", "z-scored", "The OOD test set was centred or z-scored"),
        ("ood_test", "scaled by 0.8", "The OOD test set has rows 0.80 times as long"),
        ("ood_test", "reordered", "The OOD test set does not vary as the others do"),
        ("fit", "scaled by 10", "The fit set has rows 9.99 times as long"),
        ("fit", "reordered", "The fit set does not vary as the others do"),
        ("id_test", "z-scored", "The ID test set looks z-scored"),
    ],
)
def test_the_set_that_differs_is_named_with_how(role, change, words):
    draw = Draw.of(open_bundle("fashion-mnist"), seed=0)
    sets = {"fit": draw.train[:1500], "id_test": draw.test[~draw.is_ood][:800], "ood_test": draw.test[draw.is_ood]}
    result = audit(**sets | {role: CHANGES[change](sets[role], sets["fit"], draw.rng)})
    assert result.verdict != "no_leak_found" and words in " ".join(repr(result).split())


def test_an_id_test_set_that_is_the_fit_set_clears_nothing():
    sets = World().split(200)[0]
    assert "100% of the ID test rows are fit rows too" in audit(**sets | {"id_test": sets["fit"][::2]}).reason


def test_multiples_of_fit_rows_are_no_copies():
    sets = World().split()[0]
    result = audit(**sets | {"ood_test": 10 * sets["fit"][::20]})
    assert (result.verdict, result.checks["duplicates"].evidence["pairs"]) == ("inconclusive", [])
    assert "where the fit set is dense" not in repr(result)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_group_counts_once(is_named):
    world = World()
    sets = world.split(train=60, test=40)[0]
    sets["fit"] = np.vstack([sets["fit"], world.draw([3])[0]])  # three examples like the OOD rows, in ten views each
    spread = 0.7 if is_named else 0.15
    views = {
        name: np.repeat(rows, 10, 0) + spread * world.rng.normal(size=(10 * len(rows), 32))
        for name, rows in sets.items()
    }
    groups = {
        f"{name}_groups": np.repeat([f"{name} {at}" for at in range(len(rows))], 10) for name, rows in sets.items()
    }
    result = audit(**views, **groups if is_named else {})
    assert result.verdict == "no_leak_found"
    counted = re.match(r"The 3,030 fit rows form (\d+) groups", result.checks["duplicates"].notes[0].text)
    assert 270 <= int(counted[1]) <= 303


def test_a_group_that_spans_sets_is_a_warning():
    sets = World().split()[0]
    result = audit(**sets, fit_groups=np.arange(1000), id_test_groups=np.arange(998, 1398))
    assert str(result.checks["duplicates"].notes[0]).startswith("Warning: The fit and ID test sets share 2 groups")


@pytest.mark.parametrize("leaked", [0, 200])
def test_a_tables_result_does_not_depend_on_its_units(leaked):
    rng = np.random.default_rng(0)
    fit, id_test, ood_test = (rng.normal(size=(count, 4)) for count in (1000 + leaked, 600, 200))
    fit[:leaked, 0] += 5
    ood_test[:, 0] += 5
    plain = audit(fit, id_test, ood_test)
    other = audit(*(rows * [1e-4, 1, 1e3, 1e6] + [0, 0, 0, 1.7e9] for rows in (fit, id_test, ood_test)))
    assert (plain.verdict, plain.treated_as) == ("leak" if leaked else "no_leak_found", "table")
    assert (other.verdict, other.leaked_rows) == (plain.verdict, plain.leaked_rows)
    assert plain.leaked_rows.low <= leaked <= plain.leaked_rows.high
    scale = StandardScaler().fit(fit).transform
    distances = NearestNeighbors(n_neighbors=50).fit(scale(fit)).kneighbors(scale(np.vstack([id_test, ood_test])))[0]
    assert other.metrics["knn"].auroc == pytest.approx(roc_auc_score(np.arange(800) >= 600, distances[:, -1]), abs=1e-4)
    assert repair(other).split.unscaled("fit")[:, 3].min() > 1e9  # the user's own values come back


def test_long_tailed_features_are_a_table_with_no_copies():
    rng = np.random.default_rng(0)
    result = audit(*(np.exp(rng.normal(shift, 2, (800, 40))) for shift in (0, 0, 1)))
    assert (result.treated_as, result.checks["duplicates"].evidence["pairs"]) == ("table", [])


def test_a_class_can_be_held_out_of_a_table():
    rows, labels = World(width=6, spread=3).draw([150] * 4)
    shown = explore(rows * 10.0 ** np.arange(6), NAMES[labels])
    results = [shown.explorer.audit(Setting("ant", name, features="frozen")) for name in ("leaked", "retrained")]
    assert [(each.verdict, each.treated_as) for each in results] == [("leak", "table"), ("no_leak_found", "table")]


@pytest.mark.parametrize(("outputs", "status"), [(slice(None), "found"), (slice(1, None), "not_found")])
def test_an_output_that_only_ood_rows_claim_is_training_exposure(outputs, status):
    world = World()
    sets, centres = world.split()[0], world.centres[outputs]
    layer = {"head_weight": centres, "head_bias": -np.vecdot(centres, centres) / 2}
    logits = {f"{name}_logits": sets[name] @ centres.T + layer["head_bias"] for name in ("id_test", "ood_test")}
    for known in (layer, logits):
        assert audit(**sets, **known).checks["training_exposure"].status == status
    assert compare(**sets, **logits).verdict == ("leak" if status == "found" else "no_leak_found")


def test_an_id_class_that_the_id_test_set_lacks_is_no_exposure():
    world = World()
    world.centres[0] = 0.6 * world.centres[1] + 0.5 * world.centres[0]
    sets = world.split()[0] | {"id_test": world.draw([0, 0] + [80] * 4)[0]}
    assert audit(**sets, head_weight=world.centres[1:]).checks["training_exposure"].status != "found"


@pytest.mark.parametrize(
    ("has_labels", "trained_on", "verdict"),
    [
        (False, None, "inconclusive"),
        (True, None, "inconclusive"),
        (True, NAMES, "leak"),
        (True, NAMES[1:], "no_leak_found"),
    ],
)
def test_a_repaired_split_is_cleared_only_if_exact_and_untrained(tmp_path, has_labels, trained_on, verdict):
    sets, labels = World().split(200)
    weight = World().centres[1:]
    repaired = repair(audit(**sets, **named(labels) if has_labels else {}, trained_on=trained_on, head_weight=weight))
    with (tmp_path / "a.npz").open("wb") as file:
        repaired.write(file)
    assert audit(repaired.split).verdict == audit_files(tmp_path / "a.npz").verdict == verdict
    assert np.array_equal(repaired.split.model.weight, weight)
    assert ("flatter" in repr(repaired)) == (verdict != "no_leak_found")


def test_repair_obeys_a_persons_ticks():
    result = audit(**World().split(100)[0])
    removed = repair(result, leaked=[900], fine=result.suspects[:5]).removed.set_index("row")
    assert removed.at[900, "by"] == "hand" and not removed.index.isin(result.suspects[:5]).any()


def test_the_words_on_a_setting_count_its_rows(tmp_path):
    explorer = Explorer(write_bundle(tmp_path))
    assert "holds none of ant" in explorer.describe(Setting("ant", share=0.001))
    assert "holds 30 of the 120 train rows of ant" in explorer.describe(Setting("ant", share=0.25))
    assert "no row of ant" in Setting("ant").describe("the model", 0, 0)


def test_a_warnings_rows_are_in_the_suspects_file_beside_their_copies():
    sets = World().split(test=700)[0]
    sets["fit"][10:16], sets["fit"][20] = sets["ood_test"][:6], sets["id_test"][3]
    table = audit(**sets).suspects_table()
    pairs = [[10 + at, "ood_test", at] for at in range(6)] + [[20, "id_test", 3]]
    assert table[["row", "partner_set", "partner_row"]].to_numpy().tolist() == pairs
