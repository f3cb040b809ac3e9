"""Several OOD sets, the user's own scores and ids, and what an audit hands back."""

import hashlib
import io
import json
import re
import shlex
from html import unescape
from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from oodleak_core import InputError, audit, audit_files, explore, read_split, repair
from oodleak_core.explorer.split_explorer import SplitExplorer
from tests.toys import HOSTILE, World, two_ood_sets

SETS, LABELS = two_ood_sets()


def test_each_ood_set_gets_its_own_verdict_and_one_leak_fails_the_benchmark():
    result = audit(**SETS)
    assert result.ood_sets_table()["verdict"].to_dict() == {"leaky": "leak", "clean": "no_leak_found"}
    assert (result.verdict, result.reason[:26]) == ("leak", "Of 2 OOD sets, leaky leaks")
    assert np.mean(result.suspects < 150) > 0.9
    alone = audit(SETS["fit"], SETS["id_test"], SETS["ood_test"]["clean"])
    assert result.ood_sets["clean"].metrics == alone.metrics
    json.dumps(result.to_dict(), allow_nan=False)


def test_many_clean_sets_share_one_error_budget():
    world = World(classes=9)
    fit, id_test = (world.draw([count] * 3)[0] for count in (200, 80))
    sets = {f"set {at}": world.draw([0] * at + [60])[0] for at in range(3, 9)}
    whole, alone = audit(fit, id_test, sets), audit(fit, id_test, sets["set 3"])
    assert whole.verdict == "no_leak_found"
    catches = [each.checks["fit_set"].evidence["smallest_catch"] for each in (whole.ood_sets["set 3"], alone)]
    assert catches[0] > catches[1]


def test_a_probe_looks_at_each_class(tmp_path):
    ood = np.vstack(list(SETS["ood_test"].values()))
    np.savez(tmp_path / "a.npz", **{**SETS, "ood_test": ood}, ood_test_labels=np.repeat(["a", "b"], 80))
    probe = SplitExplorer(read_split(tmp_path / "a.npz"))
    assert [probe.audit(part).verdict for part in probe.parts] == ["leak", "leak", "no_leak_found"]
    assert probe.result.ood_classes_table()["verdict"].tolist() == ["leak", "no_leak_found"]
    assert len(repair(probe.split, probe.result).removed) > 100


@pytest.mark.parametrize("cause", ["flipped_sign", "ties", "central_class"])
def test_a_bad_score_without_a_leak_is_explained_and_never_flipped(cause):
    sets = World().split()[0]
    if cause == "central_class":
        sets["ood_test"] = sets["fit"].mean(0) + 0.5 * np.random.default_rng(0).normal(size=(80, 32))
    good = audit(**sets).sides("mahalanobis")
    own = {"flipped_sign": [-side for side in good], "ties": [side.clip(max=0) for side in good]}.get(cause, good)
    result = audit(**sets, scores={"mine": own})
    found = result.to_dict()["own_detectors"]["your mine"]
    assert found["auroc"] == pytest.approx(roc_auc_score(np.arange(480) >= 400, np.concatenate(own)))
    assert [entry["name"] for entry in found["causes"] if entry["likely"]] == [cause]
    assert "Your mine" in result.roc_chart().data["panel"].iloc[-1]
    assert "Likely." in repr(result)


def test_a_frame_gives_its_ids_and_labels_and_not_as_features():
    sets, labels = World().split(100)
    frames = {
        name: pd.DataFrame(rows).assign(label=labels[f"{name}_labels"]).rename(index=f"{name}-{{}}".format)
        for name, rows in sets.items()
    }
    frames["ood_test"] = frames["ood_test"].iloc[:, ::-1]
    result = audit(**frames)
    assert result.metrics == audit(**sets).metrics
    assert result.suspects_table()["id"].tolist() == [f"fit-{row}" for row in result.suspects]
    assert result.scores_table().iloc[-1][["set", "row", "id", "label"]].tolist() == [
        "ood_test",
        79,
        "ood_test-79",
        "0",
    ]


@pytest.mark.parametrize("change", ["constant", "float16", "wide"])
def test_awkward_features_just_work(change):
    sets = World(width=600 if change == "wide" else 32).split(60, train=60, test=40)[0]
    convert = {"constant": lambda rows: np.pad(rows, ((0, 0), (0, 3)), constant_values=2), "float16": np.float16}
    assert audit(**{name: convert.get(change, np.asarray)(rows) for name, rows in sets.items()}).verdict == "leak"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ood_test_labels": {"lekay": [1] * 80}}, "names lekay, and the OOD sets are: leaky, clean"),
        ({"scores": {"mine": ([1] * 3, {"leaky": [1] * 80, "clean": [1] * 80})}}, "one finite score"),
        ({"ood_test": {"a": SETS["fit"], "b": SETS["fit"][:2]}}, "The OOD set b has 2 rows"),
    ],
)
def test_bad_sets_and_scores_say_why(change, message):
    with pytest.raises(InputError, match=message):
        audit(**SETS | change)


def test_the_report_repeats_and_every_export_keeps_text_as_text(run, tmp_path, monkeypatch):
    (folder := tmp_path / "private").mkdir()
    names = np.array([HOSTILE, "=cmd", "c", "d", "e", "f", "g"])
    arrays = {"train": SETS["fit"], "train_labels": names[LABELS["fit"]], "test": SETS["id_test"]}
    arrays |= {"other": SETS["ood_test"]["leaky"], "other_labels": names[[0] * 80]}
    np.savez(file := folder / "my split.npz", **arrays, train_ids=[f"=A{row}" for row in range(len(SETS["fit"]))])
    monkeypatch.chdir(tmp_path)
    saves = "--report r.html --save-scores s.csv --save-suspects x.csv --save-roc r.png --save-histograms h.svg"
    code, out, _ = run("audit", file, "--ood", "other", "--seed", 3, "--json", *saves.split())
    assert code == 1

    report = Path("r.html").read_text()
    assert "<b>x</b>" not in report and "private" not in report and "<script" not in report
    for words in (HOSTILE, "=A", hashlib.sha256(file.read_bytes()).hexdigest(), "scikit-learn 1.", "Not checked"):
        assert words in unescape(report)
    assert re.search("did not check [^.]*whether the model was trained on an OOD class", report)
    suspects, scores = pd.read_csv("x.csv"), pd.read_csv("s.csv")
    assert suspects["id"].tolist() == ["'" + name for name in json.loads(out)["suspect_ids"]]
    assert set(suspects["label"]) == {HOSTILE}
    assert roc_auc_score(scores["set"] == "ood_test", scores["knn"]) == pytest.approx(
        json.loads(out)["detectors"]["knn"]["auroc"]
    )
    assert Image.open(io.BytesIO(Path("r.png").read_bytes())).width > 600
    assert Path("h.svg").read_text().startswith("<svg")

    monkeypatch.chdir(folder)
    command = shlex.split(unescape(report.split("<code>")[1].split("</code>")[0]))
    assert run(*command[1:], "--json")[1] == out


def test_the_paragraph_claims_only_what_was_checked(tmp_path):
    sets, labels = World().split()
    bare, full = audit(**sets).paragraph, audit(**sets, **labels, trained_on=range(1, 6)).paragraph
    assert "cannot be ruled out" in bare and "no sign that the model was trained" not in bare
    assert "no sign that the model was trained" in full and full.endswith(
        "It did not check what the backbone saw in pretraining."
    )
    np.savez(tmp_path / "a.npz", **{**sets, "ood_test": sets["ood_test"][:6]})
    assert "neither shows nor rules out" in audit_files(tmp_path / "a.npz").paragraph


def test_a_split_that_was_repaired_by_score_says_so_ever_after(run, tmp_path):
    np.savez(tmp_path / "a.npz", **World().split(100)[0])
    run("repair", tmp_path / "a.npz", "--out", tmp_path / "b.npz")
    assert "repaired by score" in audit_files(tmp_path / "b.npz").paragraph


@pytest.mark.parametrize("trained_on", ["ant", np.array(["ant", "bee"]), {"ant"}])
def test_files_take_training_classes_in_every_form_that_arrays_do(tmp_path, trained_on):
    np.savez(tmp_path / "a.npz", **World().split()[0], ood_test_labels=["ant"] * 80)
    assert audit_files(tmp_path / "a.npz", trained_on=trained_on).judgement.found == ["training_exposure"]


def test_training_classes_may_be_a_file_or_one_long_line(tmp_path):
    sets = World().split()[0] | {"ood_test_labels": ["ant"] * 80}
    np.savez(tmp_path / "a.npz", **sets)
    (file := tmp_path / "classes.txt").write_text("0 bee\n1 Ant\n")
    for given in (file, str(file), "bee, " * 100 + "ant"):
        for result in (audit(**sets, trained_on=given), audit_files(tmp_path / "a.npz", trained_on=given)):
            assert result.judgement.found == ["training_exposure"]


def test_charts_are_altair_objects_that_stand_alone():
    result = audit(**World().split(100, test=1200)[0])
    for chart in (result.roc_chart(), result.scores_chart()):
        assert isinstance(chart, alt.TopLevelMixin)
        assert len(next(iter(chart.to_dict()["datasets"].values()))) < 5000


def test_the_notebook_explorer_follows_its_controls():
    rows, labels = World().draw([150] * 3)
    shown = explore(rows, np.array([HOSTILE, "b", "c"])[labels])
    assert (shown.result.verdict, "<b>x</b>" in shown.view.value) == ("leak", False)
    shown.held_out.value, shown.condition.value = "b", "retrained"
    assert (shown.result.verdict, shown.result.counts["fit"]) == ("no_leak_found", 200)
    assert "retrained without b" in shown.view.value
