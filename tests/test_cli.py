import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from oodleak_core import audit, audit_files
from tests.toys import NAMES, World, write_bundle


def saved(folder, leaked=0, **changes):
    sets = World().split(leaked)[0] | changes
    np.savez(folder / "split.npz", **sets)
    return folder / "split.npz", sets


@pytest.mark.parametrize(("leaked", "changes", "code"), [(0, {}, 0), (200, {}, 1), (0, {"id_test": np.eye(6, 32)}, 3)])
def test_the_exit_code_is_the_verdict_and_json_is_the_api(run, tmp_path, leaked, changes, code):
    file, sets = saved(tmp_path, leaked, **changes)
    exit_code, out, _ = run("audit", file, "--json")
    assert (exit_code, json.loads(out)) == (code, audit_files(file).to_dict())
    assert json.loads(out)["detectors"] == audit(**sets).to_dict()["detectors"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["audit", "nowhere.npz"], "The demos are: fashion-mnist"),
        (["audit", "cifar10", "--hold-out", "whale"], "It has: airplane"),
        (["audit", "cifar10", "--condition", "retrained", "--share", "0.5"], "--share is for the leaked"),
        (["audit", "cifar10", "--condition", "unseen"], "unseen"),
        (["audit", "cifar10", "--report", "split.npz"], "ending in .html"),
        (["audit"], "Give a PATH"),
        (["audit", "x" * 300], "too long"),
        (["audit", "~nobody-at-all/x"], "~nobody-at-all/x is not a file"),
        (["audit", "a.npz", "--fit", "a", "--ood", "a"], "a is given two parts"),
        (["audit", "a.npz", "--use", "age"], "NAME=KIND"),
        (["audit", "cifar10", "--features", "fine-tuned"], "no fine-tuned backbone"),
        (["audit", "a.csv", "--save-scores", "a.csv"], "is an input"),
        (["audit", __file__], "not a kind of file that oodleak reads"),
    ],
)
def test_bad_input_exits_2_with_a_message(run, words, message):
    code, out, err = run(*words)
    assert (code, out) == (2, "")
    assert message in err


def test_options_name_the_files_and_the_summary_says_what_was_understood(run, tmp_path):
    (sets, labels), options = World().split(), []
    for option, name, (key, rows) in zip(("--fit", "--id-test", "--ood"), "abc", sets.items(), strict=True):
        np.savez(tmp_path / name, features=rows, labels=NAMES[labels[f"{key}_labels"]])
        options += [option, tmp_path / f"{name}.npz"]
    code, _, err = run("audit", tmp_path)
    assert (code, "--fit a" in err) == (2, True)
    code, out, _ = run("audit", *options)
    assert (code, "b.npz" in out) == (0, True)
    for name, text in (
        ("classes.txt", "Ant\nBee\n"),
        ("classes.csv", "0;ant\n1;bee"),
        ("classes.json", '["bee", "ant"]'),
    ):
        (tmp_path / name).write_text(text)
        assert run("audit", *options, "--trained-on", tmp_path / name)[0] == 1
    assert [run("audit", *options, "--trained-on", names)[0] for names in ("bee,ant", "bee,cat")] == [1, 0]
    assert "is one split" in run("audit", *options, "--hold-out", "ant")[2]


def test_a_class_can_be_held_out_of_a_labelled_table(run, tmp_path):
    rows, labels = World().draw([150] * 4)
    pd.DataFrame(rows).assign(label=NAMES[labels]).to_csv(file := tmp_path / "data.csv")
    assert "--hold-out CLASS" in run("audit", file)[2]
    codes = [run("audit", file, "--hold-out", "Bee", "--condition", name)[0] for name in ("leaked", "retrained")]
    assert codes == [1, 0]
    found = json.loads(run("audit", file, "--hold-out", "bee", "--json", "--save-evidence", tmp_path / "e.csv")[1])
    assert (set(found["suspect_files"]), set(labels[found["suspect_file_rows"][:50]])) == ({"data.csv"}, {1})
    assert "column label in data.csv" in [entry["source"] for entry in found["inputs"]]
    assert set(pd.read_csv(tmp_path / "e.csv")["file"]) == {"data.csv"}


def test_a_folder_of_features_comes_before_the_demo_of_its_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "cifar10").mkdir()
    (folder / "data_batch_1").touch()
    code, _, err = run("audit", "cifar10")
    assert (code, "data_batch_1 is not a kind of file" in err) == (2, True)
    saved(folder)
    assert run("audit", "cifar10", "--ignore", "cifar10/data_batch_1")[0] == 0


def test_no_output_replaces_an_input_another_output_or_a_read_only_file(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, scores = saved(tmp_path)[0], tmp_path / "s.csv"
    (tmp_path / "c.csv").write_text("ant")
    (tmp_path / "link.csv").hardlink_to("c.csv")
    for words in ("--save-scores c.csv", "--save-scores link.csv", "--save-scores s.csv --save-suspects ./s.csv"):
        assert run("audit", file, "--trained-on", "c.csv", *words.split())[0] == 2
    assert ((tmp_path / "c.csv").read_text(), scores.exists()) == ("ant", False)
    scores.touch(0o400)
    assert "read-only" in run("audit", file, "--save-scores", scores)[2]
    scores.chmod(0o640)
    assert run("audit", file, "--save-scores", scores)[0] == 0
    assert (scores.stat().st_mode & 0o777, len(pd.read_csv(scores))) == (0o640, 480)
    monkeypatch.setattr("oodleak_core.views.report.report_page", lambda *_: 1 / 0)
    code, out, _ = run("audit", file, "--report", "r.html")
    assert (code, "NO LEAK FOUND" in out) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="It closes the streams as a POSIX shell does.")
@pytest.mark.parametrize("closing", ["2>&1 | true", ">&- 2>&-"])
def test_a_closed_stream_does_not_change_the_exit_code(closing):
    command = f"set -o pipefail; {shlex.quote(sys.executable)} -c 'from oodleak_tools.cli import main; main()' --oops"
    assert subprocess.run(["bash", "-c", f"{command} {closing}"]).returncode == 2


def test_a_bundle_takes_more_training_classes_and_its_report_has_no_local_path(run, tmp_path):
    write_bundle(folder := tmp_path / "b", names=["a", "bee", "cat"], trained_on=["bee"], model="/home/name/mine")
    (tmp_path / "classes.txt").write_text("1 Cat\n2 a\n")
    words = ["--features", "frozen", "--condition", "retrained", "--trained-on", tmp_path / "classes.txt"]
    for name in ("bee", "cat"):
        assert "Training exposure: found" in run("audit", folder, "--hold-out", name, *words)[1]
    run("audit", folder, "--hold-out", "cat", *words, "--report", report := tmp_path / "r.html")
    assert "--trained-on classes.txt" in report.read_text()
    assert "/home/name" not in report.read_text() and str(tmp_path) not in report.read_text()


def test_a_crash_is_not_mistaken_for_a_leak(run, tmp_path, monkeypatch):
    monkeypatch.setattr("oodleak_core.pipeline.audit_split", lambda *_: 1 / 0)
    assert run("audit", saved(tmp_path)[0])[0] == 2


def test_a_demo_opens_on_its_class_and_names_both_fpr_conventions(run):
    code, out, _ = run("audit", "tobacco3482")
    assert code == 1
    for words in ("all of Memo", "Training exposure: found", "95% of OOD is caught", "95% of ID is accepted", "chance"):
        assert words in out


def test_sweep_holds_out_every_class(run, tmp_path):
    write_bundle(tmp_path, names=["a", "b", "c"])
    rows = json.loads(run("sweep", tmp_path, "--features", "frozen", "--json")[1])["settings"]
    assert [(row["held_out"], row["verdict"] == "leak") for row in rows] == [
        (n, c == 0) for n in "abc" for c in range(3)
    ]


def test_repair_keeps_everything_but_the_leaked_rows(run, tmp_path):
    labels = np.repeat(["=1+1", *"abcde"], 200)
    extras = {"fit_labels": labels, "fit_pred": np.arange(1200.0), "head_bias": np.ones(1200)}
    file, sets = saved(tmp_path, 200, **extras)
    before = file.read_bytes()
    assert run("repair", file, "--out", tmp_path / "fixed.npz")[0] == 0
    with np.load(tmp_path / "fixed.npz") as fixed:
        for name, values in sets.items():
            assert np.array_equal(fixed[name], values[200:] if name.startswith("fit") else values)
    removed = pd.read_csv(tmp_path / "fixed.removed.csv")
    assert (removed["row"].tolist(), set(removed["label"])) == (list(range(200)), {"'=1+1"})
    assert run("repair", file, "--out", file)[0] == 2
    assert file.read_bytes() == before
