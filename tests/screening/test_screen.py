"""Screening through tiny random models: the plumbing, the class level and the rules that turn evidence into a score."""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from oodleak_core import InputError
from oodleak_tools.screening import classes, effects, encoders, screener
from oodleak_tools.screening.encoders import ImageFeatures
from oodleak_tools.screening.manifest import read_manifest
from tests.tiny import coloured_images, screening_models
from tests.toys import HOSTILE


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "classes.txt").write_text("dog: a pet that barks\nzebra\n")
    return [*screening_models(folder), "--id-classes", str(folder / "classes.txt")]


@pytest.fixture
def images(tmp_path):
    folder = coloured_images(tmp_path / "images", count=12)
    (folder / "red").rename(folder / "Poodles")
    (folder / "blue").rename(folder / "=1+1")
    (folder / "green" / "broken.heic").write_text("no image")
    return folder


def digest(folder):
    return hashlib.sha256(
        b"".join(str(file).encode() + file.read_bytes() for file in sorted(folder.rglob("*.*")))
    ).digest()


@pytest.mark.parametrize(
    ("label", "reason"),
    [
        ("Zebra", "is an ID class"),
        ("airplanes", "includes"),
        ("n02084071", "includes"),
        ("puma", "is a synonym of cougar"),
        ("cougar_face", "is a synonym of cougar"),
        ("mountain zebra", "is a kind of zebra"),
        ("okapi", None),
        ("creme_brulee", None),
    ],
)
def test_wordnet_gives_the_reason_for_an_overlap_with_imagenet(label, reason):
    found = classes.wordnet_overlap(label, classes.imagenet_classes())
    assert reason in found.reason if reason else found is None


@pytest.mark.parametrize(
    "text",
    [
        "dog: barks\n\nn02391049\n",
        "\ufeffClass;Definition\r\ndog;barks\r\nn02391049;\r\n",
        "dog\tbarks\nn02391049 zebra",
        '{"dog": "barks", "n02391049": ""}',
    ],
)
def test_a_class_list_as_people_save_it(tmp_path, text):
    (tmp_path / "classes.csv").write_bytes(text.encode())
    assert [(each.name, each.definition) for each in classes.read_classes(tmp_path / "classes.csv")] == [
        ("dog", "barks"),
        ("zebra", ""),
    ]


ZEBRA, OKAPI, PLATE, GRASS = np.eye(4)
LEFT, NEARLY_LEFT, RIGHT = (0.2, 0.5, 0.4, 0.8), (0.21, 0.5, 0.4, 0.8), (0.8, 0.5, 0.2, 0.2)
STRIPED = 0.5 * ZEBRA + 0.7 * OKAPI


def weigh(regions, label="okapi", tile=GRASS):
    """What is made of an okapi's photo with these regions, by their boxes, on grass."""
    texts, regions = np.array([ZEBRA, PLATE]), regions | {(0.5, at / 150, 1, 0.001): GRASS for at in range(142)}
    judge = screener.Screener(
        screener.Settings(), ["zebra", "plate"], texts[None], texts, {"okapi": (OKAPI, OKAPI)}, {}
    )
    views, shift = np.array([0.09 * ZEBRA + 0.17 * OKAPI, tile]), np.full((len(regions), 1), -0.5)
    boxes, vectors = np.array(list(regions)), np.array(list(regions.values()))
    found = judge.weigh(ImageFeatures(views, np.array([RIGHT]), vectors, shift, np.full_like(shift, 20), boxes), label)
    return found.score >= screener.THRESHOLD and (found.id_class, found.box)


def test_a_look_alike_is_kept_but_not_with_an_id_object_behind_it():
    assert (weigh({LEFT: STRIPED}), weigh({LEFT: STRIPED}, label="")[0]) == (False, "zebra")
    assert weigh({LEFT: STRIPED, RIGHT: 0.6 * PLATE}) == ("plate", RIGHT)
    assert weigh({LEFT: STRIPED}, tile=0.2 * PLATE) == ("plate", RIGHT)


def test_a_second_box_on_the_look_alike_is_no_id_object_but_one_beside_it_is():
    assert not weigh({LEFT: STRIPED, NEARLY_LEFT: 0.55 * ZEBRA})
    assert weigh({LEFT: STRIPED, RIGHT: 0.55 * ZEBRA}) == ("zebra", RIGHT)


def test_the_manifest_covers_every_image_and_nothing_is_touched(run, images, options, tmp_path):
    before = digest(images)
    code, out, err = run("screen", images, "--out", tmp_path / "m.csv", *options)
    assert code == 0, err
    table = pd.read_csv(tmp_path / "m.csv").set_index("path")
    assert (list(table)[:4], len(table), digest(images)) == (["decision", "score", "id_class", "reason"], 37, before)
    assert table.loc["Poodles/00.png"].tolist()[:4] == [
        "drop",
        1,
        "dog",
        "its class, Poodles, is a kind of dog in WordNet",
    ]
    assert table.loc["green/broken.heic", "reason"] == "it cannot be read" and "'=1+1/00.png" in table.index
    causes = table["cause"].fillna("")
    assert (causes["Poodles/00.png"], causes["green/broken.heic"]) == ("class", "unreadable")
    assert ((causes == "") == (table["decision"] == "keep")).all()
    assert [line for line in out.splitlines() if line.startswith("Dropped")] == [
        "Dropped 12: its class, Poodles, is a kind of dog in WordNet."
    ]
    assert ((table["score"] >= screener.THRESHOLD) == (table["decision"] == "drop")).all()
    assert (
        "not audited" in out and "never overwrites" in run("screen", images, "--out", tmp_path / "m.csv", *options)[2]
    )

    cells = [{"bytes": (images / path.lstrip("'")).read_bytes(), "path": path.lstrip("'")} for path in table.index]
    pd.DataFrame({"Image": cells, "label": table["label"].str.lstrip("'").tolist()}).to_parquet(
        tmp_path / "a.parquet", row_group_size=10
    )
    assert run("screen", tmp_path / "a.parquet", "--out", tmp_path / "p.csv", *options)[0] == 0
    assert (tmp_path / "p.csv").read_text() == (tmp_path / "m.csv").read_text()


def test_an_interrupted_run_resumes_where_it_stopped(run, images, options, tmp_path, monkeypatch):
    run("screen", images, "--out", tmp_path / "whole.csv", *options)
    calls, judge = [], screener.Screener.judge
    monkeypatch.setattr(
        screener.Screener, "judge", lambda *given: (calls.append(1), 1 / (len(calls) - 20), judge(*given))[2]
    )
    command = ["screen", images, "--out", tmp_path / "m.csv", *options]
    assert run(*command)[0] == 2
    with (tmp_path / "m.csv.unfinished").open("a") as journal:
        journal.write('{"path": "cut sho')
    assert "unfinished run" in run(*command, "--threshold", 0.9)[2]
    assert (run(*command)[0], len(calls)) == (0, 38)
    assert (tmp_path / "m.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_two_ray_workers_write_the_same_manifest(run, images, options, tmp_path):
    program = """
import sys
from ray.cluster_utils import Cluster
from oodleak_tools import cli

cluster = Cluster()
for cpus in (0, 1, 1):
    cluster.add_node(num_cpus=cpus, node_ip_address="127.0.0.1", object_store_memory=10**8, include_dashboard=False)
sys.argv += ["--ray", cluster.address]
try:
    cli.main()
finally:
    cluster.shutdown()
"""
    run("screen", images, "--out", tmp_path / "one.csv", *options)
    quiet = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }  # the second keeps it on loopback
    command = [sys.executable, "-c", program, "screen", images, "--out", tmp_path / "ray.csv", *options]
    subprocess.run(command, env=os.environ | quiet | {"XDG_CACHE_HOME": str(tmp_path)}, check=True, timeout=240)
    assert pd.read_csv(tmp_path / "ray.csv")["score"].nunique() > 5
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name) for name in ("one.csv", "ray.csv")), atol=2e-4)


def test_a_local_ray_cluster_listens_on_loopback_only(images, options, tmp_path):
    command = ["oodleak", "screen", images, "--out", tmp_path / "m.csv", "--ray", "local", *options]
    job, hosts = psutil.Popen(command, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}), set()
    while job.poll() is None:
        with contextlib.suppress(psutil.Error):
            sockets = [each for process in (job, *job.children(recursive=True)) for each in process.net_connections()]
            hosts |= {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}
        time.sleep(0.5)
    assert (job.returncode, len(pd.read_csv(tmp_path / "m.csv"))) == (0, len(list(images.rglob("*.*"))))
    assert hosts == {"127.0.0.1"}


def manifest_of(folder, kept, dropped=30):
    """It has the columns of release 0.2.0, which wrote no cause."""
    count = kept + dropped
    table = pd.DataFrame(
        {"path": [f"a/{at}.png" for at in range(count)], "decision": ["keep"] * kept + ["drop"] * dropped}
    )
    blank = dict.fromkeys(["id_class", "reason", "label", "box_x", "box_y", "box_width", "box_height"], "")
    table.assign(score=np.linspace(0, 1, count), row=range(count), **blank).to_csv(folder / "m.csv", index=False)
    return read_manifest(folder / "m.csv")


def test_the_residual_is_not_audited_until_the_whole_sample_is_marked(tmp_path):
    manifest = manifest_of(tmp_path, 300)
    assert len(set(manifest.sample)) == 100 and max(manifest.sample) < 300
    for row, mark in zip(manifest.sample[:99], ["ID object", "ID object", "unclear"] + ["clean"] * 96, strict=True):
        manifest.mark(row, mark)
    again = read_manifest(tmp_path / "m.csv")
    assert (again.residual(), effects.audited_purity_curve(again)) == (
        "Residual contamination: not audited (99 of 100 images marked).",
        [],
    )
    again.mark(again.sample[99], "clean")
    low, high = stats.binomtest(3, 100).proportion_ci()
    assert f"3.0% (3 of 100; exact 95% interval {low:.1%} to {high:.1%})" in again.residual()
    assert effects.audited_purity_curve(again)[-1]["purity"] == 0.97
    assert manifest_of(tmp_path, 299).marks() == {}
    assert len(json.loads((tmp_path / "m.marks.json").read_text())[manifest.key]) == 100


def test_marks_of_release_0_2_0_keep_their_images(tmp_path):
    (tmp_path / "m.marks.json").write_text(json.dumps({"05320013f5f0a73c": {"256": "unclear"}}))
    manifest = manifest_of(tmp_path, 300)
    assert (manifest.marks(), manifest.sample[0], manifest.dropped_classes()) == ({256: "unclear"}, 256, {})


def test_text_vectors_are_read_again_when_a_local_model_is_saved_again(tmp_path):
    name = screening_models(tmp_path)[1]
    first = encoders.Encoder(name, "SiglipModel")
    before = first.encode_texts(["dog"])
    first.model.text_model.head.weight.neg_()
    first.model.save_pretrained(name)
    assert encoders.Encoder(name, "SiglipModel").encode_texts(["dog"]) == pytest.approx(-before, abs=0.02)


def test_auroc_before_and_after_cleaning(tmp_path):
    manifest, rng = manifest_of(tmp_path, 50), np.random.default_rng(0)
    scores = np.r_[rng.normal(size=60), rng.normal(2, size=50), rng.normal(size=30)]
    paths = [f"id{at}" for at in range(60)] + [f"C:\\ood\\a\\{at}.png" for at in range(80)]
    table = pd.DataFrame({"Split": ["Test"] * 60 + ["OOD"] * 80, "Path": paths, HOSTILE: scores})
    table.assign(y=1.0, prediction=2.0).to_csv(tmp_path / "scores.csv", sep=";")
    (cells,) = effects.before_and_after(manifest, tmp_path / "scores.csv").to_numpy()
    found = [float(cell[:5]) for cell in cells]
    assert found == pytest.approx([roc_auc_score(np.arange(end) >= 60, scores[:end]) for end in (140, 110)], abs=1e-3)
    table.assign(Path="other").to_csv(tmp_path / "scores.csv")
    with pytest.raises(InputError, match="among the manifest's kept images"):
        effects.before_and_after(manifest, tmp_path / "scores.csv")
