"""Every part of the input is used in a named role, or listed as left out, or asked about."""

import json
import re
import shlex
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oodleak_core import InputError, audit, read_split
from oodleak_core.readers.files import read_files
from oodleak_core.readers.from_arrays import split_from
from oodleak_core.readers.questions import OPTIONS
from oodleak_core.sets import ledger
from oodleak_core.sets.split_file import write_split
from oodleak_core.support.errors import OnlyScores
from tests.toys import HOSTILE, NAMES, World

RNG = np.random.default_rng(0)
FIT, ID, OOD, MORE = (RNG.normal(size=(count, 8)).astype(np.float32) for count in (24, 10, 7, 6))
SETS = {"fit": FIT, "id_test": ID, "ood_test": OOD}
TABLE = pd.DataFrame(np.vstack([FIT, ID, OOD])).add_prefix("f")
TABLE.insert(0, "split", np.repeat(["train", "test", "ood"], [24, 10, 7]))


def write(folder, files):
    for name, content in files.items():
        (file := folder / name).parent.mkdir(exist_ok=True, parents=True)
        if isinstance(content, dict):
            np.savez(file, **content)
        elif isinstance(content, pd.DataFrame):
            content.to_csv(file, index=False)
        elif isinstance(content, str):
            file.write_text(content)
        else:
            np.save(file, content)
    return folder


def left_out(split):
    return [entry.source for entry in ledger.left_out(split.origin.inputs)]


def logits(**widths):
    return {f"{role}_logits": np.ones((len(SETS[role]), width)) for role, width in widths.items()}


@pytest.mark.parametrize("name", ["ood_test_near", "ood_test2", "near"])
def test_a_further_ood_set_is_audited(tmp_path, name):
    split = read_split(write(tmp_path, {"a.npz": {**SETS, name: MORE}}))
    assert [split.ood_test[rows].tolist() for rows in split.ood_sets.values()] == [OOD.tolist(), MORE.tolist()]


QUESTIONS = {
    "fit_2": {"a.npz": {**SETS, "fit_2": MORE}},
    "svhn": {"a.npz": SETS, "svhn.npy": MORE},
    "train": {"old.npz": SETS, "train.npy": FIT},
    "ood_svhn.pkl": {"a.npz": SETS, "ood_svhn.pkl": "x"},
    "places.bin": {"a.npz": SETS, "places.bin": "x"},
    "ood/": {"a.npz": SETS, "ood/1.png": "x"},
    "bad.npy": {"a.npz": SETS, "bad.npy": np.array([{}])},
    "ood_far_labels.npy": {"a.npz": SETS, "ood_far_labels.npy": np.arange(6)},
    "ood_b_labels.npy": {"a.npz": {"train": FIT, "test": ID, "ood_a": OOD}, "ood_b_labels.npy": np.arange(7)},
    "test_energy.npy": {"a.npz": SETS, "test_energy.npy": ID[:, 0]},
    "a.npz:ood_far_images": {"a.npz": {**SETS, "ood_far_images": np.ones((6, 2, 2))}},
    "age": {"a.csv": TABLE.assign(age=RNG.integers(20, 30, 41))},
    "species": {"a.csv": TABLE.assign(species=np.resize(["a", "b"], 41))},
    "category": {"a.csv": TABLE.assign(label=np.arange(41) % 2, category=np.arange(41) % 3)},
    "credit_score": {"a.csv": TABLE[["split"]].assign(width=TABLE["f0"], height=TABLE["f1"], credit_score=0.5)},
    "year": {"a.npz": SETS, "train.csv": pd.DataFrame({"label": "a", "year": [2020, 2021] * 12})},
    "test.csv:dataset": {
        "a.npz": {"train": FIT, "ood": OOD},
        "test.csv": pd.DataFrame(ID).assign(dataset=["cifar", "svhn"] * 5),
    },
    "umap_#": {"a.csv": TABLE.assign(umap_1=0.5, umap_2=0.1)},
    "f3": {"a.csv": TABLE.assign(f3=["oops", *TABLE["f3"][1:]])},
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_what_could_matter_is_asked_about_and_listed_once_left_out(run, tmp_path, name):
    code, out, err = run("audit", write(tmp_path, QUESTIONS[name]))
    assert (code, out, shlex.join(["--ignore", name]) in err) == (2, "", True)
    split = read_split(tmp_path, roles={name: "ignored"})
    assert re.sub(r"_#$|.*:", "", name) in " ".join(left_out(split)) in ledger.as_sentence(split.origin.inputs)


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_answer_that_a_question_offers_is_taken(tmp_path, name):
    contents = read_files([write(tmp_path, QUESTIONS[name])])
    for answer in contents.read().interview.questions[name].answers:
        try:
            interview = contents.read({name: answer}).interview
        except InputError as error:  # these values cannot be marks, and the message says so
            assert answer == "is_ood" and "must hold 1 or 0" in str(error)
            continue
        assert not interview.unheard
        assert name not in interview.questions or answer in ("split", "is_ood", "labels")


def test_documents_beside_plain_files_raise_no_question(tmp_path):
    documents = dict.fromkeys(["README.md", "LICENSE", "notes.txt", "manifest.json", "run.py", "config.yaml"], "{")
    split = read_split(write(tmp_path, {"a.npz": SETS, "roc.png": "x", "classes.txt": "a\nb\nc", **documents}))
    assert set(left_out(split)) == {*documents, "*.png", "column 0 in classes.txt"}


def test_a_frame_gives_what_its_file_gives(tmp_path):
    table = pd.DataFrame(np.vstack([FIT, ID, OOD])[:, :4].astype(float), columns=["w", "h", "d", "Mass"])
    table = table.assign(age=RNG.integers(20, 30, 41), Label=np.resize(["A", "a"], 41), patient_id=np.arange(41) // 2)
    table = table.assign(split=TABLE["split"], is_ood=[1] + [0] * 33 + [1] * 7, score=TABLE["f7"].astype(float))
    table.to_parquet(tmp_path / "a.parquet")
    from_file = read_split(tmp_path / "a.parquet")
    assert from_file.fit[:, 4].tolist() == table["age"][:24].tolist()
    assert (from_file.sets["fit"].groups[3], from_file.sets["fit"].is_ood.sum()) == ("1", 1)
    assert from_file.class_key("A") != from_file.class_key("a")
    for split in (split_from(table), split_from(*(rows for _, rows in table.groupby("split", sort=False)))):
        assert np.array_equal(split.own_scores["your score"], from_file.own_scores["your score"])
        for role, rows in from_file.sets.items():
            for name in ("features", "labels", "groups", "is_ood"):
                assert np.array_equal(split.sets[role].fields[name], rows.fields[name])
    with pytest.raises(InputError, match=r"roles=\{'age': 'features'\}"):
        split_from(TABLE.assign(age=3))
    assert split_from(TABLE.assign(age=3), roles={"age": "features"}).fit.shape == (24, 9)


def test_numbered_columns_match_by_number_and_others_by_name(tmp_path):
    wide = {name: pd.DataFrame(np.hstack([rows, 2 * rows])) for name, rows in SETS.items()}
    renamed = wide["ood_test"].add_prefix("feat_").sort_index(axis=1)
    files = {"train.csv": wide["fit"].add_prefix("f"), "test.csv": wide["id_test"].add_prefix("f"), "ood.csv": renamed}
    assert read_split(write(tmp_path, files)).ood_test == pytest.approx(wide["ood_test"].to_numpy())
    with pytest.raises(InputError, match="differ in their feature columns"):
        read_split(write(tmp_path, {"ood.csv": renamed.set_axis(list("abcdefghijklmnop"), axis=1)}))


def test_hugging_face_class_names_reach_the_training_classes(tmp_path):
    table = pa.Table.from_pandas(TABLE.assign(label=[0, 1] * 17 + [2] * 7))
    info = {"info": {"features": {"label": {"names": ["ant", "bee", "cat"], "_type": "ClassLabel"}}}}
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(info)}), tmp_path / "a.parquet")
    assert audit(read_split(tmp_path, trained_on=["ant", "Cat"])).checks["training_exposure"].status == "found"


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (logits(fit=3, id_test=3), "ood_test in a.npz has none"),
        (logits(id_test=3, ood_test=4), "their numbers differ"),
        ({**logits(id_test=3, ood_test=3), "ood_far": MORE}, "ood_far in a.npz has no logits"),
    ],
)
def test_logits_are_never_dropped(tmp_path, arrays, message):
    with pytest.raises(InputError, match=f"{message}.*--ignore logits"):
        read_split(write(tmp_path, {"a.npz": SETS | arrays}))
    assert len(left_out(read_split(tmp_path, roles={"logits": "ignored"}))) == 2


def test_a_matrix_of_scores_is_the_logits(tmp_path):
    files = {f"{name}.npz": {"feat_log": rows, "score_log": rows[:, :3]} for name, rows in SETS.items()}
    assert np.array_equal(read_split(write(tmp_path, files)).logits("ood_test"), OOD[:, :3])


def test_shards_join_in_their_numbers_order_under_one_label_file(tmp_path):
    shards = {f"train_part{number + 1}.npy": rows for number, rows in enumerate(np.split(FIT, 12))}
    write(tmp_path, {**shards, "test.npy": ID, "ood.npy": OOD, "train_labels.npy": np.arange(24)})
    fit = read_split(*sorted(tmp_path.iterdir(), reverse=True)).sets["fit"]
    assert np.array_equal(fit.features, FIT)
    assert fit.describe(np.array([19])).iloc[0].tolist() == [19, "train_part10.npy", 1, "19"]
    for file in tmp_path.glob("train_part*"):
        file.rename(tmp_path / file.name.replace("part", ""))
    with pytest.raises(InputError, match="--fit train_1"):
        read_split(tmp_path)
    assert np.array_equal(read_split(tmp_path, roles={"train_*": "fit"}).sets["fit"].labels, fit.labels)


def test_suspects_name_their_row_in_an_interleaved_table(tmp_path):
    sets, labels = World().split(60, train=40, test=20)
    frames = [pd.DataFrame(sets[name]).assign(split=name, label=NAMES[labels[f"{name}_labels"]]) for name in sets]
    table = pd.concat(frames).sample(frac=1, random_state=0).reset_index(drop=True)
    result = audit(read_split(write(tmp_path, {"mixed.csv": table})))
    leaked = table.query("split == 'fit' and label == 'ant'").index
    assert set(result.suspects_table().query("label == 'ant'")["file_row"]) == set(leaked)
    scores = result.scores_table()
    assert (table["split"][scores["file_row"]].tolist(), set(scores["file"])) == (list(scores["set"]), {"mixed.csv"})


def test_unnamed_arrays_are_read_once_the_user_names_the_features(tmp_path):
    for name, rows in SETS.items():
        np.savez(tmp_path / name, rows, rows[:, :3], np.arange(len(rows)) % 2)
    with pytest.raises(InputError, match="--use arr_0=features"):
        read_split(tmp_path)
    for roles in ({"arr_0": "features"}, {f"{name}_arr_0": name for name in SETS}):
        fit = read_split(tmp_path, roles=roles).sets["fit"]
        assert (fit.features.shape, fit.logits.shape, fit.labels[1]) == ((24, 8), (24, 3), "1")
    with pytest.raises(InputError, match="Nothing in the input is called arr_9"):
        read_split(tmp_path, roles={"arr_0": "features", "arr_9": "ignored"})


def test_openoods_results_folder_gives_scores_to_rank(tmp_path):
    files = {"ood.csv": "dataset,FPR@95,AUROC\nsvhn,40.1,90.2\n", "config.yml": "a: 1", "log.txt": "started"}
    for name, rows, label in (("cifar10", ID, 3), ("svhn", OOD, -1), ("texture", MORE, -1)):
        files[f"scores/{name}.npz"] = {"pred": rows[:, 1] > 0, "conf": rows[:, 0], "label": np.full(len(rows), label)}
    with pytest.raises(OnlyScores, match="oodleak compare"):
        read_split(write(tmp_path, files))
    split = read_split(tmp_path, scores_alone=True)
    assert (list(split.sets), list(split.ood_sets)) == (["id_test", "ood_test"], ["svhn", "texture"])
    assert split.own_scores["your −conf"].tolist() == (-np.vstack([ID, OOD, MORE])[:, 0]).tolist()
    assert "ood.csv" in left_out(split)


@pytest.mark.parametrize("layout", ["table", "archive", "files"])
def test_several_detectors_without_features(tmp_path, layout):
    scores = {
        (name, side): rows[:, at] for at, name in enumerate(["knn", "vim"]) for side, rows in (("id", ID), ("ood", OOD))
    }
    files = {
        "table": {"a.csv": TABLE[24:][["split"]].assign(knn_score=TABLE["f0"], vim_score=TABLE["f1"])},
        "archive": {"a.npz": {f"{side}_scores_{name}": values for (name, side), values in scores.items()}},
        "files": {f"{name}/{side}_scores.npy": values for (name, side), values in scores.items()},
    }
    found = read_split(write(tmp_path, files[layout]), scores_alone=True).own_scores
    assert found == {"your knn": pytest.approx(TABLE["f0"][24:]), "your vim": pytest.approx(TABLE["f1"][24:])}


def test_everything_known_of_the_rows_survives_writing_and_one_long_id_costs_only_itself(tmp_path):
    count = 20_000
    ids = ["x" * count, *map(str, range(1, count))]
    known = {"fit_groups": np.arange(count) % 7, "fit_is_ood": np.arange(count) < 3, "fit_ids": ids}
    tracemalloc.start()
    split = split_from(
        np.ones((count, 8)), ID, OOD, **known, fit_pixel_hashes=np.ones((count, 4), np.uint8), treat_as="table"
    )
    with (tmp_path / "a.npz").open("wb") as file:
        write_split(split, file)
    again = read_split(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 2**20
    assert (again.treat_as, again.sets["fit"].ids.tolist()) == ("table", ids)
    for name, values in split.sets["fit"].fields.items():
        assert np.array_equal(again.sets["fit"].fields[name], values)
    assert Counter(entry.role for entry in split.origin.inputs).keys() >= {"fit set", "groups", "OOD marks"}


def test_the_ledger_keeps_a_users_text_as_text():
    entries = (ledger.Entry(f"{HOSTILE}\x1b[2J", None, "why", 3), ledger.Entry("a.npy", "fit set"))
    assert "<b>" not in ledger.as_html(entries) and "&lt;b&gt;" in ledger.as_html(entries)
    assert "\x1b" not in "".join(ledger.as_lines(entries))
    assert ledger.from_json(json.dumps(ledger.as_json(entries))) == entries


def test_each_role_has_an_option(run):
    assert all(option in run("audit", "--help")[1] for option in (*OPTIONS.values(), "--use", "--treat-as"))
