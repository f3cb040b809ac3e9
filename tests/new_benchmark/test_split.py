"""`oodleak split`: the lists that it writes, on bundles whose faults are known."""

import hashlib
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from oodleak_core import InputError
from oodleak_core.sets import bundle as bundles
from oodleak_tools.new_benchmark.drawing import draw_classes
from oodleak_tools.new_benchmark.folder import Benchmark, named, zipped
from tests.toys import NAMES, World, write_bundle

N_TRAIN = 6 * 200


def pictures(folder, change=lambda world, features: None, pattern="{part}/{label}/{row}.png"):
    """Six classes, in order: 200 train rows of each, and then 80 test rows of each. `ant` comes first."""
    world = World()
    (train, train_labels), (test, test_labels) = world.draw([200] * 6), world.draw([80] * 6)
    features = np.vstack([train, test])
    change(world, features)
    rows = pd.DataFrame({"part": ["train"] * len(train) + ["test"] * len(test), "row": range(len(features))})
    rows["label"] = NAMES[np.r_[train_labels, test_labels]]
    rows["name"] = [pattern.format(**row) for row in rows.to_dict("records")]
    folder.mkdir()
    np.save(folder / bundles.FEATURES, features)
    bundles.write_rows(folder / bundles.ROWS, rows.assign(digest=rows["row"].astype(np.uint64) + 2**63))
    bundles.write_manifest(folder, {"provenance": {"model": str(folder / "private" / "model")}})
    return bundles.read_bundle(folder)


def numbers(table):
    return set(table["id"].str.extract(r"(\d+)\.png")[0].astype(int))


def with_copies(world, features):
    features[200:205] = features[N_TRAIN : N_TRAIN + 5]  # OOD test rows, among the train rows of bee
    features[N_TRAIN + 80 : N_TRAIN + 83] = features[300:303] + 1e-3  # train rows, among the ID test rows
    features[N_TRAIN + 10] = features[N_TRAIN + 200]  # an ID test row, among the OOD rows


def test_the_lists_leave_out_the_class_and_the_copies_and_audit_as_they_were_recorded(run, tmp_path):
    bundle, out = pictures(tmp_path / "bundle", with_copies), tmp_path / "made"
    code, printed, _ = run("split", bundle.folder, "--hold-out", "ANT", "--out", out)
    assert (code, "NO LEAK FOUND" in printed) == (0, True)
    train, test, ood, dropped = (pd.read_csv(out / f"{name}.csv") for name in ("train", "test", "ood", "dropped"))
    assert numbers(train) == set(range(205, N_TRAIN)) and list(train) == ["id", "label"]
    assert numbers(test) == set(range(N_TRAIN + 83, N_TRAIN + 480))
    assert numbers(ood) == set(range(N_TRAIN, N_TRAIN + 80)) - {N_TRAIN + 10}
    assert dropped["set"].value_counts().to_dict() == {"train": 5, "test": 3, "ood": 1}
    assert (train["id"].str.split("/").str[1] == train["label"]).all()

    record = json.loads((out / "benchmark.json").read_text())
    assert (record["cleared"], record["ood_classes"], record["id_classes"]) == (True, ["ant"], NAMES[1:].tolist())
    assert sum(record["rows"].values()) == len(bundle.rows)
    files = {file.relative_to(out).as_posix(): file.read_bytes() for file in out.rglob("*.*")}
    hashed = {name: hashlib.sha256(content).hexdigest() for name, content in files.items() if name != "benchmark.json"}
    assert record["sha256"] == hashed
    assert not any(str(tmp_path).encode() in content for content in files.values())
    assert files["imglist/train.txt"].startswith(b"train/bee/205.png 0\n")
    assert files["imglist/ood.txt"].startswith(b"test/ant/1200.png -1\n")
    assert files["hashes.csv"].startswith(b"set,id,xxh3\ntrain,train/bee/205.png,80000000000000cd\n")
    with zipfile.ZipFile(io.BytesIO(zipped(bundle, ["ant"]))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files

    code, printed, _ = run("audit", out, "--json")
    again = json.loads(printed)
    assert (code, again["detectors"], again["counts"]) == (0, record["audit"]["detectors"], record["audit"]["counts"])
    code, _, error = run("split", bundle.folder, "--hold-out", "bee", "--out", out)
    assert (code, "never overwrites" in error, (out / "train.csv").read_bytes()) == (2, True, files["train.csv"])


def test_misfiled_rows_are_dropped_from_every_set(tmp_path):
    in_train, in_test, in_ood = np.arange(200, 1200, 25), N_TRAIN + np.arange(80, 480, 40), N_TRAIN + np.arange(2)

    def misfile(world, features):
        features[in_train], features[in_test] = world.draw([40])[0], world.draw([10])[0]
        features[in_ood] = world.draw([0, 2])[0]

    bundle = pictures(tmp_path / "bundle", misfile)
    made = Benchmark.make(bundle, named(bundle, ["ant"]))
    dropped, planted = numbers(made.dropped), {*in_train, *in_test, *in_ood}
    assert len(planted - dropped) < 6 and len(dropped - planted) <= 6 and made.is_cleared
    assert set(made.dropped.query("reason == 'misfiled'")["set"]) >= {"train", "test"}


def test_misfiled_rows_that_cannot_all_be_named_leave_it_uncleared(run, tmp_path):
    def misfile(world, features):
        """ant lies so close to bee that many of its rows pass for bees."""
        ants = np.r_[:200, N_TRAIN : N_TRAIN + 80, 200:1200:8]
        features[ants] = world.draw([len(ants)])[0] + 0.55 * (world.centres[1] - world.centres[0])

    bundle, out = pictures(tmp_path / "bundle", misfile), tmp_path / "made"
    code = run("split", bundle.folder, "--hold-out", "ant", "--out", out)[0]
    assert len(numbers(pd.read_csv(out / "train.csv")) & set(range(200, 1200, 8))) > 5
    assert code in (1, 3) and run("audit", out)[0] == code


def test_a_benchmark_that_is_not_cleared_says_so(run, tmp_path):
    def with_twins(world, features):
        features[200:400], features[N_TRAIN + 80 : N_TRAIN + 160] = world.draw([200])[0], world.draw([80])[0]

    bundle = pictures(tmp_path / "bundle", with_twins, "a b/{row}.png")
    (out := tmp_path / "empty").mkdir()
    code, printed, _ = run("split", bundle.folder, "--hold-out", "ant", "--out", out, "--json")
    record = json.loads(printed)
    assert (code, record["cleared"], record) == (1, False, json.loads((out / "benchmark.json").read_text()))
    summary = " ".join(record["summary"])
    assert "not cleared" in summary and "twins" in summary and "no image lists" in summary
    assert not (out / "imglist").exists()
    assert Benchmark.make(bundle, named(bundle, ["ant", "bee"])).is_cleared


def test_near_and_far_draws_follow_the_seed_and_the_features(tmp_path):
    def with_pairs(world, features):
        """ant is like bee, and cat like dog."""
        for moved, to in ((0, 1), (2, 3)):
            shift = 0.8 * (world.centres[to] - world.centres[moved])
            features[200 * moved :][:200] += shift
            features[N_TRAIN + 80 * moved :][:80] += shift

    bundle = pictures(tmp_path / "bundle", with_pairs)
    draws = {kind: [draw_classes(bundle, kind, 2, seed).classes for seed in range(12)] for kind in ("near", "any")}
    assert all(first in ("ant", "bee") and second in ("cat", "dog") for first, second in draws["near"])
    assert len(set(draws["near"])) > 1 and len(set(draws["any"])) > 4
    assert {draw_classes(bundle, "far", 1, seed).classes for seed in range(12)} == {("eel",), ("fox",)}
    assert draw_classes(bundle, "any", 2, 3).classes == draws["any"][3]
    with pytest.raises(InputError, match="Only 5 classes"):
        draw_classes(bundle, "any", 6, 0)


def test_rows_without_names_are_named_by_their_part_and_the_draw_is_recorded(run, tmp_path):
    write_bundle(tmp_path / "bundle")
    words = ("split", tmp_path / "bundle", "--out", tmp_path / "made")
    for wrong in ((), ("--hold-out", "ant", "--draw", "far"), ("--hold-out", "ant", "--classes", 2)):
        assert run(*words, *wrong)[0] == 2
    draw = json.loads(run(*words, "--draw", "far", "--classes", 2, "--seed", 7, "--json")[1])["draw"]
    assert (draw["kind"], draw["seed"], len(draw["classes"])) == ("far", 7, 2)
    ood = pd.read_csv(tmp_path / "made" / "ood.csv")
    assert set(ood["label"]) == set(draw["classes"])
    assert [NAMES[int(name.removeprefix("test ")) // 60] for name in ood["id"]] == ood["label"].tolist()
