"""The user's own detectors, several runs, a baseline, and the tables for a paper."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood
from scipy import special, stats
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oodleak_core import InputError, audit, compare, compare_runs
from tests.toys import HOSTILE, World

WORLD = World(spread=0.5)
SETS, LABELS = WORLD.split(train=60, test=30)
TEST = np.vstack([SETS["id_test"], SETS["ood_test"]])
WEIGHT = WORLD.centres[1:]


def centre_distance(train, rows):
    rows -= train.mean(0)  # in place, which must not reach the other detectors
    return np.linalg.norm(rows, axis=1)


def energy(logits: torch.Tensor):
    return -logits.logsumexp(1)


@pytest.fixture(scope="module")
def board():
    detectors = {
        "centre": centre_distance,
        "energy": energy,
        "backwards": lambda features, head_weight: special.logsumexp(features @ head_weight.T, axis=1),
        "forest": IsolationForest(),
        "lof": make_pipeline(StandardScaler(), LocalOutlierFactor()),
        "logistic": LogisticRegression(),
        "neighbour": ood.KNN(None, k=1),
        "msp": ood.MaxSoftmax(None),
    }
    arrays = {HOSTILE + " λ_5% 日": np.split(TEST[:, 0], [150])}
    known = {"fit_labels": LABELS["fit_labels"], "head_weight": WEIGHT}
    return compare(audit(**SETS), detectors=detectors, scores=arrays, baseline="kNN", **known)


def test_each_kind_of_detector_gets_its_inputs_and_keeps_its_direction(board):
    scores, fit = board.runs[0].scores, SETS["fit"]
    scaler = StandardScaler().fit(fit)
    expected = {
        "centre": np.linalg.norm(TEST - fit.mean(0), axis=1),
        "energy": scores["energy"],
        "backwards": -scores["energy"],
        "forest": scores["isolation_forest"],
        "lof": -LocalOutlierFactor(novelty=True).fit(scaler.transform(fit)).score_samples(scaler.transform(TEST)),
        "logistic": -LogisticRegression().fit(fit, LABELS["fit_labels"]).predict_proba(TEST).max(1),
        "msp": scores["msp"],
    }
    for name, values in expected.items():
        assert scores[f"your {name}"] == pytest.approx(values, rel=1e-3, abs=1e-4), name
    assert board.detectors["your neighbour"]["auroc"] > 0.7
    assert np.array_equal(scores["knn"], audit(**SETS).scores["knn"])
    shown = " ".join(repr(board).split())
    assert "Your backwards is below chance, and was not flipped" in shown and "Your backwards is behind kNN" in shown
    assert "Your forest is score_samples negated" in shown


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        (lambda features: features, r"gave shape \(180, 32\)"),
        (lambda features: features[:, 0] * np.nan, "one finite score"),
        (lambda logits: logits.max(1), "needs logits"),
        (lambda a, b, c: a, "Name its parameters"),
        (lambda test, reference: test[:, 0], "Name its parameters"),
        (IsolationForest, r"as in IsolationForest\(\)"),
        (StandardScaler(), "Wrap it in a function"),
        (ood.ODIN(None), "compare_live"),
    ],
)
def test_a_detector_that_cannot_be_used_is_refused_with_the_cause(detector, message):
    with pytest.raises(InputError, match=message):
        compare(**SETS, detectors={"mine": detector})


def test_logits_that_cannot_all_be_one_models_are_a_question():
    logits = {f"{name}_logits": rows @ WEIGHT.T for name, rows in SETS.items()}
    fit_only = {"fit_logits": logits["fit_logits"]}
    for known in (
        fit_only,
        {"id_test_logits": logits["id_test_logits"]},
        logits | {"ood_test_logits": logits["ood_test_logits"][:, :4]},
        logits | {"fit_logits": logits["fit_logits"][:, :4]},
        logits | {"head_weight": WEIGHT[:4]},
        fit_only | {"head_weight": WEIGHT[::-1]},
    ):
        with pytest.raises(InputError, match="logits"):
            compare(**SETS, **LABELS, **known)
    completed = compare(**SETS, **fit_only, head_weight=WEIGHT)
    assert completed.runs[0].scores["mls"] == pytest.approx(-(TEST @ WEIGHT.T).max(1), abs=1e-4)


def test_scores_without_features_are_ranked_and_never_cleared(run, tmp_path):
    rng, areas = np.random.default_rng(0), []
    for seed in "ab":
        scores = {f"{name}_conf": rng.normal(mean, 1, 50) for name, mean in (("id_test", 1), ("ood_test", 0))}
        np.savez(tmp_path / f"{seed}.npz", **scores)
        areas.append(roc_auc_score(np.arange(100) < 50, np.concatenate(list(scores.values()))))
    for words, expected in (([tmp_path / "a.npz"], areas[0]), ([tmp_path, "--runs"], np.mean(areas))):
        found = json.loads(run("compare", *words, "--json")[1])
        assert [row["auroc"] for row in found["detectors"].values()] == pytest.approx([expected])
        assert found["verdict"] == "not_audited" and found["inputs"]
    code, printed, _ = run("compare", tmp_path / "a.npz", "--latex", tmp_path / "a.tex")
    assert (code, "nothing was audited" in printed, "Used:" in printed) == (0, True, True)
    assert "Leak audit: not audited." in (tmp_path / "a.tex").read_text()


def checkpoint(seed, ood_rows=30):
    """The same examples under another model, with a near and a far OOD set."""
    rng = np.random.default_rng(seed)
    fit, id_test, near = ((rows + rng.normal(0, 0.5, rows.shape)).astype(np.float32) for rows in SETS.values())
    arrays = {"fit": fit, "id_test": id_test, "ood_test": np.vstack([near[:ood_rows], 1.2 * near])}
    arrays["ood_test_sets"] = np.repeat(["near set", "far set"], [ood_rows, 30])
    for name in ("id_test", "ood_test"):
        arrays[f"{name}_scores_mine"] = np.linalg.norm(arrays[name][:, None] - WEIGHT, axis=2).min(1)
    return arrays


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for seed in range(3):
        np.savez(folder / f"s{seed}.npz", **checkpoint(seed))
    return folder


@pytest.fixture(scope="module")
def pooled(folder):
    return compare_runs(sorted(folder.iterdir()), baseline="knn")


def test_runs_are_pooled_and_tested_against_the_baseline_as_scipy_would(run, folder, pooled, tmp_path):
    exports = ["--markdown", tmp_path / "a.md", "--csv", tmp_path / "a.csv"]
    code, out, _ = run("compare", folder, "--runs", "--baseline", "knn", "--json", *exports)
    found = json.loads(out)
    assert (code, found["runs"]) == (0, ["s0.npz", "s1.npz", "s2.npz"])
    assert {entry["source"].split(":")[0] for entry in found["inputs"]} <= set(found["runs"])

    audits = [audit(**{key: checkpoint(seed)[key] for key in SETS}) for seed in range(3)]

    def areas(detector, rows):
        own = [(checkpoint(seed)["id_test_scores_mine"], checkpoint(seed)["ood_test_scores_mine"]) for seed in range(3)]
        sides = own if detector == "mine" else [each.sides(detector) for each in audits]
        return np.array([roc_auc_score(np.arange(150 + len(b[rows])) >= 150, np.r_[a, b[rows]]) for a, b in sides])

    mine, knn, row = areas("mine", slice(None)), areas("knn", slice(None)), found["detectors"]["your mine"]
    assert (row["auroc"], row["auroc_sd"]) == pytest.approx((mine.mean(), mine.std(ddof=1)))
    assert row["groups"]["near"]["auroc_sd"] == pytest.approx(areas("mine", slice(30)).std(ddof=1))
    test = stats.ttest_rel(mine, knn)
    expected = [(mine - knn).mean(), *test.confidence_interval(), test.pvalue]
    assert list(row["against_baseline"].values()) == pytest.approx(expected)
    assert f"{mine.mean():.3f} ± {mine.std(ddof=1):.3f}" in (tmp_path / "a.md").read_text()
    assert "baseline p" in (tmp_path / "a.csv").read_text()
    assert pooled.to_dict() == found


def test_runs_that_are_not_seeds_of_one_benchmark_are_refused(run, folder, tmp_path):
    np.savez(tmp_path / "other.npz", **checkpoint(5, ood_rows=20))
    np.savez(tmp_path / "again.npz", **checkpoint(0))
    for words, message in (
        ([tmp_path / "other.npz"], "not of one benchmark"),
        ([tmp_path / "again.npz"], "the same scores"),
        ([folder / "s0.npz"], "given twice"),
        ([], "two or more"),
        ([folder / "s1.npz", "--baseline", "knnn"], "not among those that ran: mahalanobis, knn"),
    ):
        code, _, error = run("compare", folder / "s0.npz", *words, "--runs")
        assert (code, message in error) == (2, True), error


def test_one_leaking_run_makes_the_pooled_verdict_a_leak_and_a_detector_that_one_lacks_is_listed():
    leaky = {**SETS, "fit": np.vstack([SETS["fit"], SETS["ood_test"]])}
    runs = {"clean": compare(**SETS, detectors={"mine": centre_distance}), "leaky": compare(**leaky)}
    found = compare_runs(runs).to_dict()
    assert (found["verdict"], found["verdicts"]["leaky"]) == ("leak", "leak")
    assert "your mine" not in found["detectors"] and "leaky" in found["not_run"]["your mine"]["reason"]


def test_names_stay_text_in_markdown_and_latex(board):
    rows = [line for line in board.to_markdown().splitlines() if line.startswith("|")]
    assert len(rows) == len(board.detectors) + 2 and len({row.count("|") for row in rows}) == 1
    assert r"\<b\>x\</b\> \*y\*" in board.to_markdown()
    latex = board.to_latex()
    assert latex.isascii() and r"\ensuremath{\lambda}\_5\%" in latex and not re.search(r"(?<!\\)_", latex)
    assert f"{100 * board.detectors['knn']['auroc']:.1f} (" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
@pytest.mark.parametrize(("options", "preamble"), [("", ""), ("[twocolumn]", r"\usepackage{booktabs,graphicx}")])
def test_the_latex_compiles_and_fits_the_page(board, pooled, tmp_path, options, preamble):
    tables = board.to_latex() + pooled.to_latex()
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{options}{{article}}{preamble}\begin{{document}}{tables}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True, input=""
    )
    assert done.returncode == 0 and "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
