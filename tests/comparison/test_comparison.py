import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_ood import detector as ood
from scipy import stats
from sklearn import metrics
from torch import nn

from oodleak_core import InputError, compare, compare_live
from oodleak_core.comparison.collection import METHODS
from oodleak_core.comparison.inputs import gather
from oodleak_core.comparison.live import TITLES
from oodleak_core.comparison.significance import holm
from oodleak_core.readers.from_arrays import split_from
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import Placements
from tests.toys import HOSTILE, NAMES, World, two_ood_sets, write_bundle


@pytest.fixture(scope="module")
def plain():
    """Each ID class lights its own units. OOD rows light a few of every class's, and units of their own."""
    rng = np.random.default_rng(0)
    centres = np.vstack([np.kron(np.eye(4, 5), np.full(8, 3.0)), np.r_[np.tile([1.5] + [0.0] * 7, 4), [1.5] * 8]])
    batches = [
        [(torch.tensor(rng.normal(centres[labels], 0.4), dtype=torch.float32), torch.tensor(labels))]
        for labels in (np.arange(800) % 4, np.arange(200) % 4, np.full(100, 4))
    ]

    def model(seed):
        torch.manual_seed(seed)
        network = nn.Sequential(nn.Linear(40, 40), nn.ReLU(), nn.Dropout(0.2), nn.Linear(40, 4))
        weights = (torch.eye(40), torch.zeros(40), torch.tensor(centres[:4] / 12 - 0.02), torch.zeros(4))
        for parameter, values in zip(network.parameters(), weights, strict=True):
            parameter.data = values.float() + 0.01 * parameter.data
        return network

    return [compare_live(model(0), *batches, ensemble=[model(1)]) for _ in range(2)], model(0), batches


@pytest.mark.parametrize("name", [*DETECTORS, *METHODS, *TITLES])
def test_every_detector_is_finite_repeatable_and_higher_for_ood(plain, name):
    first, second = (each.runs[0] for each in plain[0])
    assert name in first.scores, first.not_run[name]
    assert np.isfinite(first.scores[name]).all() and first.scores[name].shape == (300,)
    assert np.array_equal(first.scores[name], second.scores[name])
    assert plain[0][0].detectors[name]["low"] > 0.6


def test_live_detectors_without_their_inputs_say_why_and_leave_the_model_alone(plain):
    _, model, batches = plain
    model[2].p = 0
    found = compare_live(model.train(), *batches).to_dict()
    assert {name: entry["reason"][:8] for name, entry in found["not_run"].items()} == dict.fromkeys(
        ["mc_dropout", "ensemble"], "It needs"
    )
    assert (model.training, found["id_accuracy"]) == (True, 1)


def test_live_detectors_take_a_model_that_returns_a_tuple_in_training_and_a_users_own_objects(plain):
    class WithAuxiliary(nn.Module):
        def __init__(self, network):
            super().__init__()
            self.network = network

        def forward(self, rows):
            return (self.network(rows), rows) if self.training else self.network(rows)

    (expected, _), model, batches = plain
    model[2].p = 0.2
    own = {"odin": ood.ODIN(model.eval(), eps=0.0014), "energy": ood.EnergyBased(None)}
    scores = compare_live(WithAuxiliary(model), *batches, detectors=own, baseline="gram").runs[0].scores
    assert scores["mc_dropout"] == pytest.approx(expected.runs[0].scores["mc_dropout"], abs=0.1)
    assert (scores["your odin"], scores["your energy"]) == (
        pytest.approx(scores["odin"]),
        pytest.approx(scores["energy"]),
    )


def test_live_detectors_ask_for_no_float64_on_apples_gpus(plain):
    class OnMps(torch.Tensor):
        is_mps = True

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        def double(self):
            raise TypeError("Cannot convert a MPS Tensor to float64")

    (expected, _), model, batches = plain
    moved = [[(rows.as_subclass(OnMps), labels) for rows, labels in loader] for loader in batches]
    scores = compare_live(model, *moved, ensemble=[model]).runs[0].scores
    assert scores["ensemble"] == pytest.approx(scores["msp"])
    assert stats.spearmanr(scores["gram"], expected.runs[0].scores["gram"]).statistic > 0.9


@pytest.mark.parametrize(("name", "reference"), [("mds", ood.Mahalanobis), ("rmds", ood.RMD), ("knn", ood.KNN)])
def test_the_detectors_written_here_agree_with_pytorch_ood(name, reference):
    world = World(spread=0.5)
    mixing = world.rng.normal(size=(32, 32)).astype(np.float32) + 8 * np.eye(32, dtype=np.float32)
    sets, labels = world.split(train=3000)
    sets = {key: rows @ mixing for key, rows in sets.items()}
    fitted = reference(None).fit_features(torch.tensor(sets["fit"]), torch.tensor(labels["fit_labels"] - 1))
    theirs = fitted.predict_features(torch.tensor(np.vstack([sets["id_test"], sets["ood_test"]])))
    assert stats.spearmanr(compare(**sets, **labels).runs[0].scores[name], theirs).statistic > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_the_faster_nnguide_and_openmax_give_pytorch_oods_scores(seed):
    """With a row of zeros in each set, energies of both signs, and a class that no test row is predicted as."""
    world = World(seed, spread=0.4)
    (fit, labels), test = world.draw([60] * 6), world.draw([0, 30, 30, 30, 30, 30])[0]
    head = nn.Linear(32, 7).requires_grad_(False)
    head.weight[:6], head.bias[:] = torch.tensor(world.centres), -7
    test = test[head(torch.tensor(test)).argmax(1) != 0]
    fit[0] = test[0] = 0
    head.bias[0] -= 0.01
    given = gather(
        split_from(fit, test[:50], test[50:], fit_labels=labels, head_weight=head.weight, head_bias=head.bias)
    )
    fit, test, labels = map(torch.tensor, (fit, test, labels))
    theirs = ood.NNGuide(None, head, k=10).fit_features(fit, labels).predict_features(test)
    assert METHODS["nnguide"].score(given) == pytest.approx(theirs.numpy(), abs=1e-4)
    logits = {name: torch.tensor(values).double() for name, values in given.logits.items()}
    right = logits["fit"].argmax(1) == labels
    theirs = ood.OpenMax(None, 20, 3).fit_logits(logits["fit"][right], labels[right]).predict_logits(logits["test"])
    assert METHODS["openmax"].score(given) == pytest.approx(theirs.numpy(), rel=1e-4)


def test_rmds_ignores_directions_that_no_class_mean_uses():
    sets, labels = World().split()
    noise = {name: np.random.default_rng(len(rows)).normal(size=(len(rows), 200)) for name, rows in sets.items()}
    padded = {name: np.hstack([rows, 0.01 * noise[name]]) for name, rows in sets.items()}
    louder = padded | {"ood_test": np.hstack([sets["ood_test"], 0.5 * noise["ood_test"]])}
    before, after = (compare(**each, **labels).runs[0].scores for each in (padded, louder))
    assert after["mds"][400:].mean() > 5 * before["mds"][400:].mean()
    moved = {name: np.abs(after[name] - before[name]).mean() for name in ("mds", "rmds")}
    assert moved["rmds"] < 0.01 * moved["mds"]


def test_what_runs_follows_the_inputs():
    sets, labels = World(width=300).split(train=40, test=20)
    bare, labelled = compare(**sets).to_dict(), compare(**sets, **labels).to_dict()
    assert (set(bare["detectors"]), set(bare["not_run"])) == (set(DETECTORS), set(METHODS))
    assert (len(labelled["detectors"]), labelled["id_accuracy"]) == (21, 1)
    assert "a linear head was fitted" in labelled["notes"][0]
    assert labelled["detectors"]["mds"]["auroc"] > 0.99  # with more features than rows
    logits = {f"{name}_logits": rows[:, :5] for name, rows in sets.items()}
    found = compare(**sets, **logits).to_dict()
    assert "msp" in found["detectors"] and "head_weight" in found["not_run"]["react"]["reason"]
    with pytest.raises(InputError, match="head_weight must hold 300"):
        compare(**sets, head_weight=np.ones((5, 7)))


@pytest.mark.parametrize("labelled", [("id_test_labels",), ("fit_labels", "id_test_labels")])
def test_the_test_sets_logits_are_used_without_the_fit_sets(labelled):
    world = World()
    sets, labels = world.split()
    logits = {f"{name}_logits": sets[name] @ world.centres[[3, 5, 1, 2, 4]].T for name in ("id_test", "ood_test")}
    found = compare(**sets, **logits, **{key: labels[key] for key in labelled})
    assert found.runs[0].scores["mls"] == pytest.approx(-np.vstack(list(logits.values())).max(1), rel=1e-5)
    assert (found.to_dict()["id_accuracy"], found.to_dict()["notes"]) == (pytest.approx(1, abs=0.01), [])
    assert "logits of the fit set" in found.runs[0].not_run["kl_matching"]


def test_class_names_find_their_logits_in_any_order():
    world = World()
    sets, labels = world.split()
    weight = world.centres[[3, 5, 1, 2, 4]]
    found = compare(**sets, **{key: NAMES[values] for key, values in labels.items()}, head_weight=weight)
    assert (found.to_dict()["id_accuracy"], found.to_dict()["not_run"]) == (pytest.approx(1, abs=0.01), {})


def test_figures_are_openoods_means_over_the_sets():
    sets, labels = two_ood_sets()
    sets["ood_test"]["far away"] = sets["id_test"][:30] + 3
    found = compare(**sets, fit_labels=labels["fit"], near=["leaky", "clean"])
    assert (found.verdict, found.groups) == ("leak", {"near": ["leaky", "clean"], "far": ["far away"]})
    id_scores, by_set = found.runs[0].sides("energy")
    expected = {}
    for name, scores in by_set.items():
        truth, both = np.arange(400 + len(scores)) >= 400, np.r_[id_scores, scores]
        flagged, caught, _ = metrics.roc_curve(truth, both, drop_intermediate=False)
        curves = (metrics.precision_recall_curve(*side) for side in ((~truth, -both), (truth, both)))
        areas = [metrics.auc(recall, precision) for precision, recall, _ in curves]
        expected[name] = [metrics.roc_auc_score(truth, both), flagged[np.argmax(caught >= 0.95)], *areas]
    row, keys = found.detectors["energy"], ("auroc", "id_flagged_at_95_ood_caught", "aupr_in", "aupr_out")
    assert [row[key] for key in keys] == pytest.approx(np.mean(list(expected.values()), 0))
    assert [row["groups"]["near"][key] for key in keys] == pytest.approx(
        np.mean([expected["leaky"], expected["clean"]], 0)
    )


def test_the_paired_variance_is_that_of_repeated_samples():
    rng, gaps = np.random.default_rng(0), []
    for _ in range(600):
        rows = [rng.normal(shift, 1, count) for shift, count in ((0, 150), (1, 40), (2, 90))]
        first, second = ([side + rng.normal(0, 0.5, len(side)) for side in rows] for _ in range(2))
        gaps.append(Placements.of(first[0], first[1:]) - Placements.of(second[0], second[1:]))
    assert np.mean([gap.variance for gap in gaps]) == pytest.approx(np.var([gap.area for gap in gaps]), rel=0.15)


def test_holms_correction_on_a_worked_example():
    # Sorted, they are multiplied by 4, 3, 2 and 1, and none may fall below the one before it.
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.7, 0.6]) == [1, 1]


def test_the_leaderboards_p_values_are_delongs_with_holms_correction():
    found = compare(**World(spread=0.3).split()[0])
    leader, *others = found.detectors
    gaps = [found.runs[0].placements(leader) - found.runs[0].placements(name) for name in others]
    smaller, larger = sorted(2 * stats.norm.sf(gap.area / gap.variance**0.5) for gap in gaps)
    assert 0 < smaller < larger < 0.5
    corrected = sorted(found.detectors[name]["p_against_leader"] for name in others)
    assert corrected == pytest.approx([2 * smaller, max(2 * smaller, larger)])


def test_the_command_ranks_a_users_leaked_split_twice_and_exports(run, tmp_path):
    sets, labels = two_ood_sets()
    ood_test, names = np.vstack(list(sets["ood_test"].values())), np.repeat([f"{HOSTILE} 5%", "=b_c"], 80)
    np.savez(tmp_path / "a.npz", **sets | {"ood_test": ood_test}, fit_labels=labels["fit"], ood_test_sets=names)
    exports = ["--csv", tmp_path / "a.csv", "--latex", tmp_path / "a.tex"]
    found = json.loads(run("compare", tmp_path / "a.npz", "--ranks", "--json", *exports)[1])
    assert [each["verdict"] for each in found["conditions"].values()] == ["leak", "inconclusive"]
    table = pd.read_csv(io.StringIO((tmp_path / "a.csv").read_text()))
    assert table["detector"].tolist() == list(found["detectors"]) and "'=b_c auroc" in table
    assert table["auroc"].is_monotonic_decreasing
    assert "Leak audit: leak." in (tmp_path / "a.tex").read_text()


@pytest.mark.parametrize(("benchmark", "splits", "detectors"), [("open-set", 2, 21), ("one-class", 5, 3)])
def test_benchmarks_of_many_splits(run, tmp_path, benchmark, splits, detectors):
    write_bundle(tmp_path, names=NAMES[:5])
    found = json.loads(run("compare", tmp_path, "--benchmark", benchmark, "--splits", 2, "--json")[1])
    assert (len(found["verdicts"]), len(found["detectors"])) == (splits, detectors)
    assert "leak" not in found["verdicts"].values()
    row = found["detectors"]["isolation_forest"]
    areas = [part["auroc"] for part in row["parts"].values()]
    assert row["low"] == pytest.approx(max(stats.ttest_1samp(areas, 0).confidence_interval().low, 0))
    assert [len(classes) for classes in found["held_out"].values()] == [2 if benchmark == "open-set" else 4] * splits
    assert found["counts"]["id_test"] == (180 if benchmark == "open-set" else 60)
