"""Which set each example of a raw source goes into. No model runs here."""

import json
import re
import shlex
import struct
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from oodleak_core import InputError
from oodleak_core.readers.questions import OPTIONS
from oodleak_tools.embedding import selection
from oodleak_tools.embedding.job import Job
from oodleak_tools.sources.layout import Reading
from oodleak_tools.sources.source import open_source

ROLE_OF_OPTION = {option: role for role, option in OPTIONS.items()}


def pictures(top, folders, count=6, ending=".png"):
    for folder in folders.split():
        (top / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.new("RGB", (4, 4), (number, 9, 9)).save(top / folder / f"{number}{ending}", "PNG")
    return top


def texts(*labels, count=6):
    return pd.DataFrame(
        [(f"{label} says {n}", label) for label in labels for n in range(count)], columns=["text", "label"]
    )


def read(path, options="", job=None, **reading):
    """The rows, and the ledger, which must account for every one."""
    words = shlex.split(options)
    roles = {name: ROLE_OF_OPTION[option] for option, name in zip(words[::2], words[1::2], strict=True)}
    source = open_source(str(path), Reading(roles=roles, **reading))
    rows = selection.select_rows(source, job or Job(""))
    selection.first_example(source, selection.in_set_order(rows))
    ledger = selection.ledger(source, rows)
    assert sum(entry.rows or 0 for entry in ledger if entry not in source.left_out) == len(source.rows)
    return rows, ledger


def sizes(*arguments, **options):
    """The rows of each role, with each OOD test set under its own name."""
    rows = read(*arguments, **options)[0].dropna(subset="role")
    return dict(Counter(rows["set"].where(rows["role"] == "ood_test", rows["role"])))


def left_out(*arguments, **options):
    return {entry.source: entry.reason for entry in read(*arguments, **options)[1] if entry.role is None}


def question(*arguments, **options):
    with pytest.raises(InputError) as refusal:
        read(*arguments, **options)
    return str(refusal.value)


def ignoring(message):
    """The options that a question offers for leaving things out."""
    return re.search(r"(--ignore \S+ )*--ignore \S+(?=\.( |$))", message)[0]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("train/good test/good test/dent test/stain ground_truth/dent", "6 6 ood:12"),
        ("train/normal test/normal test/anomaly", "6 6 ood:6"),
        ("Train TEST/OK TEST/scratch", "6 6 ood:6"),
        ("train/cat test/cat test/dog val/cat val/fox", "6 6 ood:6 id_val:6 ood_val:6"),
        ("a/train/good a/test/good a/test/dent a/ground_truth/dent b/train/good b/test/good", "12 12 ood:6"),
        ("normal abnormal mask", "8 4"),
        ("car train mask", "12 6"),
        ("data/all/cat data/all/dog", "8 4"),
        ("cat/train cat/test dog/train dog/test", "12 12"),
        ("train/car train/train test/car test/train", "12 12"),
        ("seg_train/seg_train/a seg_train/seg_train/b seg_test/seg_test/a", "12 6"),
        ("train/a train/b train/c ood", "12 6 ood:6"),
        ("id/train/a id/train/b id/test/a ood/test ood/val", "12 6 ood:6 ood_val:6"),
        ("train/a train/b test/id test/near_ood test/far_ood", "12 6 near:6 far:6"),
        ("train/a train/b val/a ood/svhn/1 ood/dtd/x", "12 6 svhn:6 dtd:6"),
        ("train/a train/novel test/a test/novel test/unknown", "12 12 ood:6"),
    ],
)
def test_image_folders_as_published(tmp_path, folders, expected):
    fit, id_test, *others = expected.split()
    expected = {"fit": fit, "id_test": id_test, **dict(other.split(":") for other in others)}
    assert sizes(pictures(tmp_path, folders)) == {name: int(count) for name, count in expected.items()}


def test_products_keep_their_names_and_a_defect_in_train_stays_there_marked(tmp_path):
    pictures(tmp_path, "cup/train/good cup/train/dent cup/test/good cup/test/dent pot/train/good pot/test/good")
    pictures(tmp_path, "cup/ground_truth/dent", ending="_mask.png")
    (tmp_path / "license.txt").write_text("free")
    rows = read(tmp_path)[0]
    assert set(rows.loc[rows["is_ood"], ["role", "label"]].itertuples(index=False, name=None)) == {
        ("fit", "cup/dent"),
        ("ood_test", "cup/dent"),
    }
    assert left_out(tmp_path) == {
        "cup/ground_truth": "masks of the defects",
        "license.txt": "a document, a script or a setting",
    }
    assert sizes(tmp_path, "--ignore pot --ignore cup/train/dent") == {"fit": 6, "id_test": 6, "ood": 6}


@pytest.mark.parametrize("extra", ["svhn", "svhn/test/3", "test_corrupted/a", "ood/train", "val_svhn/3", "."])
def test_a_folder_whose_name_settles_nothing_is_asked_about_and_both_answers_work(tmp_path, extra):
    pictures(tmp_path, f"train/a train/b test/a {extra}")
    answer = ignoring(question(tmp_path))
    assert sizes(tmp_path, answer) == {"fit": 12, "id_test": 6}
    assert read(tmp_path, answer.replace("--ignore", "--ood"))[0]["role"].value_counts()["ood_test"] == 6


def test_options_name_parts_and_classes_and_never_move_a_leak_out_of_the_fit_set(tmp_path):
    pictures(tmp_path / "a", "source/cat source/dog source/fox target/cat target/dog")
    parts = "--fit source --id-test target"
    assert sizes(tmp_path / "a", f"{parts} --ood dog") == {"fit": 18, "id_test": 6, "ood": 6}
    assert "--ood source/fox" in question(tmp_path / "a", f"{parts} --ood fox")
    assert sizes(tmp_path / "a", f"{parts} --ood source/fox") == {"fit": 12, "id_test": 12, "source": 6}
    assert "names no part and no class" in question(tmp_path / "a", f"{parts} --ood wolf")
    assert sizes(pictures(tmp_path / "b", "ok bad", 15), "--ood bad") == {"fit": 10, "id_test": 5, "ood": 15}
    assert "--ood" in question(pictures(tmp_path / "c", "train/cat test/cat"))
    assert "--fit" in question(pictures(tmp_path / "d", "test/cat test/dog ood"))


def test_files_that_are_not_read_and_sets_that_cannot_be_are_asked_about(tmp_path):
    pictures(tmp_path, "train/a train/b test/a ood_far")
    (tmp_path / "ood_near").mkdir()
    for number in range(6):
        (tmp_path / "train" / "a" / f"{number}.xml").write_text("<box/>")
        (tmp_path / "ood_near" / f"{number}.dcm").write_text("a scan")
    assert (answer := ignoring(question(tmp_path))) == "--ignore 'ood_near/*.dcm'"
    assert set(left_out(tmp_path, answer)) == {"ood_near/*.dcm", "train/a/*.xml"}
    for file in (tmp_path / "ood_near").iterdir():
        file.rename(file.with_suffix(".png"))
    assert "Most examples of ood_near cannot be read" in question(tmp_path)
    assert sizes(tmp_path, "--ignore ood_near") == {"fit": 12, "id_test": 6, "far": 6}


def write_lists(folder, **lists):
    folder.mkdir(parents=True, exist_ok=True)
    for name, members in lists.items():
        lines = [f"{place}/{number}.png {label}\r\n" for place, label in members.items() for number in range(6)]
        (folder / f"{name}.txt").write_text("".join(lines), encoding="utf-16" if "val" in name else "utf-8")
    return folder


def test_openood_lists_under_two_roots_with_several_train_lists(tmp_path):
    roots = pictures(tmp_path / "large", "a b t v o"), pictures(tmp_path / "classic", "dtd")
    members = {"train_toy": {"a": 0, "b": 1}, "test_toy": {"t": 0}, "val_toy": {"v": 1}, "val_o": {"o": -1}}
    lists = write_lists(tmp_path / "benchmark_imglist" / "toy", **members, test_textures={"dtd": -1})
    whole = {"fit": 12, "id_test": 6, "id_val": 6, "textures": 6, "ood_val": 6}
    assert "test_textures.txt" in (asked := question(lists, roots=roots[:1])) and "--root" in asked
    assert sizes(lists, roots=roots) == whole
    roots[0].rename(tmp_path / "images_largescale")
    roots[1].rename(tmp_path / "images_classic")
    assert sizes(lists) == whole

    write_lists(lists, train_toy_noisy={"a": 1, "b": 1}, test_toy_c={"t": 0}, train_outliers={"o": -1})
    answer = ignoring(question(lists))
    assert sizes(lists, answer) == whole
    assert set(left_out(lists, answer)) == {"train_toy_noisy.txt", "test_toy_c.txt", "train_outliers.txt"}
    assert "twice" in question(lists, answer.replace("--ignore train_toy_noisy", "--fit train_toy_noisy"))


def test_absolute_paths_in_a_list_lose_the_folders_above_them(tmp_path):
    pictures(tmp_path, "a b c")
    rows, ledger = read(write_lists(tmp_path, all={tmp_path / "a": 0, tmp_path / "b": 1}))
    assert rows["name"].iloc[0] == "a/0.png"
    assert [entry.source for entry in ledger if entry.role is None] == ["c/*.png"]


@pytest.mark.parametrize(
    "layout", ["csv", "json", "deeper json", "lines", "tsv", "split column", "is_ood column", "shards"]
)
def test_one_intent_set_in_every_layout(tmp_path, layout):
    train, test, ood = texts("text", "cancel"), texts("text", count=7), texts("oos", count=5)
    for name, table in {"train": train, "test": test, "id-oos": ood}.items():
        if layout == "csv":
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        if layout == "lines":
            (tmp_path / name).mkdir()
            for file, column in (("seq.in", "text"), ("label", "label")):
                (tmp_path / name / file).write_text("\n".join(table[column]))
        if layout == "shards":
            table[:2].to_parquet(tmp_path / f"{name}-00000-of-00002-ab12.parquet")
            table[2:].to_parquet(tmp_path / f"{name}-00001-of-00002-cd34.parquet")
    if layout == "json":
        parts = {"train": train, "test": test, "oos_test": ood}
        (tmp_path / "all.json").write_text(json.dumps({key: part.to_numpy().tolist() for key, part in parts.items()}))
    if layout == "deeper json":
        labels_first = {key: part.to_numpy()[:, ::-1].tolist() for key, part in (("train", train), ("test", test))}
        (tmp_path / "all.json").write_text(json.dumps({**labels_first, "ood": {"near": ood.to_dict("records")}}))
    if layout == "tsv":
        for name, table in {"train": train, "test": pd.concat([test, ood])}.items():
            (tmp_path / f"{name}.tsv").write_text("".join(f"{b}\tnone\t{a}\ten\n" for a, b in table.to_numpy()))
    if "column" in layout:
        ood = ood.assign(split="OOD") if "split" in layout else ood.assign(split="test", is_ood=1, label="new")
        pd.concat([train.assign(split="Train"), test.assign(split="test"), ood]).to_csv(tmp_path / "all.csv")
    source, rows = open_source(str(tmp_path)), read(tmp_path)[0]
    for role, table in {"fit": train, "id_test": test, "ood_test": ood}.items():
        members = rows[rows["role"] == role]
        assert [[source.load(row), label] for row, label in members["label"].items()] == table[
            ["text", "label"]
        ].to_numpy().tolist()


def test_label_original_gives_the_ood_classes_and_uneven_line_files_are_refused(tmp_path):
    for name, labels in {"train": ["a", "b"], "test": ["a"], "id-oos/test": ["oos"], "ood-oos/test": ["oos"]}.items():
        (tmp_path / name).mkdir(parents=True)
        for file, column in (("seq.in", "text"), ("label", "label")):
            (tmp_path / name / file).write_text("\n".join(texts(*labels)[column]) + "\n")
    (tmp_path / "id-oos" / "test" / "label_original").write_text("oos_b\n" * 6)
    rows = read(tmp_path)[0]
    assert rows[rows["role"] == "ood_test"].groupby("set")["label"].first().to_dict() == {
        "id-oos": "b",
        "ood-oos": "oos",
    }
    (tmp_path / "train" / "label").write_text("a\n" * 11)
    assert "has 11 lines" in question(tmp_path)


def test_tables_that_leave_a_question_open(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f'{n % 2}\t{n % 3}\t"quoted {n}\n' for n in range(12)))
    assert "--label-column" in question(tmp_path / "a.tsv")
    assert read(tmp_path / "a.tsv", label_column="2")[0]["label"].nunique() == 3
    texts("a", "b").assign(split=[0, 1] * 6).to_csv(tmp_path / "b.csv")
    assert "--fit b.csv/0" in question(tmp_path / "b.csv")
    assert sizes(tmp_path / "b.csv", "--fit 0 --id-test 1") == {"fit": 6, "id_test": 6}
    texts("a", "b").rename(columns={"label": "intent"}).to_csv(tmp_path / "c.csv")
    assert "--label-column intent" in question(tmp_path / "c.csv")
    parts = {name: texts("a", "b").to_numpy().tolist() for name in ("train", "val", "test", "oos_train", "oos_test")}
    (tmp_path / "d.json").write_text(json.dumps({**parts, "version": 1}))
    assert left_out(tmp_path / "d.json", ignoring(question(tmp_path / "d.json"))).keys() == {
        "d.json/oos_train",
        "d.json/version",
    }


@pytest.mark.parametrize("named", [True, False])
def test_a_test_part_with_hidden_labels_gives_way_to_validation(tmp_path, named):
    about = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["no", "yes"]}}}})} if named else None
    for part, labels in {"train": [0, 1] * 6, "validation": [0, 1] * 3, "test": [-1] * 8}.items():
        table = pa.table({"text": [f"{part} {n}" for n in range(len(labels))], "label": labels}, metadata=about)
        pq.write_table(table, tmp_path / f"{part}-00000-of-00001.parquet")
    assert sizes(tmp_path) == {"fit": 12, "id_test": 6}
    assert left_out(tmp_path) == {"test-00000-of-00001.parquet": "it has no labels"}
    texts("x").to_csv(tmp_path / "ood.csv", index=False)
    answer = "" if named else re.search(r"--id-test \S+parquet", question(tmp_path))[0]
    assert sizes(tmp_path, answer) == {"fit": 12, "id_test": 8, "id_val": 6, "ood": 6}


def test_blank_texts_are_named_and_unlabelled_train_rows_stay_in_a_split(tmp_path):
    train = texts("a", "b")
    train.loc[1, "text"], train.loc[2, "label"] = " \t", None
    train.to_csv(tmp_path / "train.csv", index=False)
    texts("a").to_csv(tmp_path / "test.csv", index=False)
    skipped = {"train.csv row 3": "it is blank", "train.csv row 4": "it has no label"}
    assert selection.skipped_examples(read(tmp_path)[0]) == skipped
    texts("x").to_csv(tmp_path / "ood.csv", index=False)
    assert sizes(tmp_path) == {"fit": 11, "id_test": 6, "ood": 6}
    assert "sample" in left_out(tmp_path, job=Job("", test_rows=5))["ood.csv"]
    texts("x").assign(text=" ").to_csv(tmp_path / "ood.csv", index=False)
    assert "Most examples of ood.csv are blank" in question(tmp_path)
    texts("x, y")[["text"]].to_csv(tmp_path / "ood.csv", index=False)
    assert sizes(tmp_path)["ood"] == 6 and open_source(str(tmp_path)).load(0) == "x, y says 0"
    texts().to_csv(tmp_path / "ood.csv", index=False)
    assert left_out(tmp_path)["ood.csv"] == "it holds no examples"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    st.lists(
        st.from_regex(r"((train|test|val|ood|id|oos|svhn|held)[-_]?){1,3}", fullmatch=True),
        min_size=1,
        max_size=3,
        unique=True,
    )
)
def test_a_further_table_is_used_or_asked_about_whatever_its_name(tmp_path_factory, stems):
    folder = tmp_path_factory.mktemp("tables")
    for stem in {"train", "test", "ood", *stems}:
        texts("a", "b").to_csv(folder / f"{stem}.csv", index=False)
    try:
        rows = read(folder)[0]
    except InputError as error:
        assert any(f"{stem}.csv" in str(error) for stem in stems)
    else:
        assert rows["role"].notna().all() and rows["place"].nunique() == len(list(folder.iterdir()))


def test_torchvision_sets_whose_parts_have_other_names(tmp_path, monkeypatch):
    import torch
    from torchvision import datasets

    wnids = ["n01440764", "n02102040"]
    pictures(
        tmp_path / "imagenette2",
        " ".join(f"{part}/{wnid}" for part in ("train", "val") for wnid in wnids),
        ending=".jpeg",
    )
    imagenet = pictures(
        tmp_path / "imagenet", " ".join(f"{part}/{wnid}" for part in ("train", "val") for wnid in wnids)
    )
    torch.save(({wnids[0]: ("crane",), wnids[1]: ("crane", "derrick")}, []), imagenet / "meta.bin")
    pets = tmp_path / "oxford-iiit-pet"
    (pets / "annotations").mkdir(parents=True)
    for name in ("beagle", "pug"):
        for file in pictures(pets / "images", ".", ending=".jpg").glob("[0-9].jpg"):
            file.rename(file.with_name(f"{name}_{file.name}"))
    for part in ("trainval", "test"):
        lines = [f"{name}_{n} {at} 2 1\n" for at, name in enumerate(("beagle", "pug"), 1) for n in range(6)]
        (pets / "annotations" / f"{part}.txt").write_text("".join(lines))
    (raw := tmp_path / "EMNIST" / "raw").mkdir(parents=True)
    for part in ("train", "test"):
        (raw / f"emnist-letters-{part}-images-idx3-ubyte").write_bytes(struct.pack(">4i", 2051, 12, 4, 4) + bytes(192))
        (raw / f"emnist-letters-{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 12) + bytes([1, 2] * 6))
    (tmp_path / "categories_places365.txt").write_text("/a/abbey 0\n/b/bar 1\n")
    for file, folder in {"places365_train_standard": "data_256_standard", "places365_val": "val_256"}.items():
        pictures(tmp_path / folder, "0 1")
        (tmp_path / f"{file}.txt").write_text("".join(f"/{at}/{n}.png {at}\n" for at in (0, 1) for n in range(6)))
    monkeypatch.setattr(datasets.Places365, "_check_integrity", lambda *_: True)
    monkeypatch.setattr(datasets.utils, "_urlretrieve", None)  # so that a mistake here downloads nothing
    monkeypatch.setattr(datasets.utils, "_get_redirect_url", None)

    for name, classes in {
        "Imagenette": ["English springer", "tench"],
        "imagenet": ["crane", "crane 1"],
        "OxfordIIITPet": ["Beagle", "Pug"],
        "EMNIST/letters": ["a", "b"],
        "Places365/small": ["/a/abbey", "/b/bar"],
    }.items():
        rows = read(f"torchvision:{name}", roots=(imagenet if name == "imagenet" else tmp_path,))[0]
        assert (rows["role"].value_counts().tolist(), np.unique(rows["label"]).tolist()) == ([12, 12], classes)
    assert "torchvision:EMNIST/balanced" in question("torchvision:EMNIST", roots=(tmp_path,))
