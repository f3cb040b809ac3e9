import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from oodleak_core import InputError, open_bundle, read_split
from oodleak_core.sets.split_file import write_split
from tests.toys import write_bundle

VALUES = np.random.default_rng(0).normal(size=(18, 4)).round(4)
FIT, ID, OOD = np.split(VALUES, 3)
TABLE = pd.DataFrame(VALUES, columns=list("abcd"))
TABLE.insert(0, "split", np.repeat(["fit", "id_test", "ood_test"], 6))
TABLE.insert(1, "label", ["NA", "007"] * 9)
CSV = TABLE.to_csv(index=False)
SHUFFLED = np.random.default_rng(0).permutation(18)


def assert_clean(*files, labels=("NA", "007"), **options):
    split = read_split(*files, **options)
    assert np.vstack([split.fit, split.id_test, split.ood_test]) == pytest.approx(VALUES, abs=1e-6)
    assert split.sets["fit"].fields.get("labels", np.empty(0)).tolist() == list(labels) * 3
    return split


def saved(folder, **arrays):
    for name, values in arrays.items():
        (file := folder / f"{name.replace('__', '/')}.npy").parent.mkdir(exist_ok=True)
        np.save(file, values)
    return folder


TEXTS = {
    "clean": CSV,
    "index": TABLE.to_csv(),
    "R": TABLE.to_csv(index_label=False),
    "ids": TABLE.assign(row=range(18), path="x.png", remarks="été 2", sample_id=VALUES[:, 0]).to_csv(index=False),
    "codes": TABLE.assign(y=[0, 1] * 9, pred=[3, 7, 7] * 6, uid=SHUFFLED, is_ood=[0] * 12 + [1] * 6).to_csv(),
    "semicolons": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title and gaps": "Split\n\nmy split, exported today\n" + CSV.replace("\n", "\n,,,,,\n\n \n"),
    "case": CSV.replace("split,label", " Split , LABEL").replace("id_test", "ID Test").replace("ood_test", "OOD-test"),
    "usual names": CSV.replace("split", "Phase").replace("fit", "TRAIN").replace("id_", "").replace("ood_test", "OoD"),
    "flagged": TABLE.assign(split=["train"] * 6 + ["test"] * 12, is_ood=[False] * 12 + [True] * 6).to_csv(),
    "trailing commas": CSV.replace("\n", ",\n"),
    "lists": TABLE[["split", "label"]].assign(embedding=VALUES.tolist()).to_csv(),
    "numpy's lists": TABLE[["split", "label"]].assign(embedding=list(VALUES)).to_csv(),
    "lists of numpy's numbers": TABLE[["split", "label"]].assign(embedding=list(map(list, VALUES))).to_csv(),
    "tensors": TABLE[["split", "label"]].assign(embedding=list(map(repr, torch.tensor(VALUES)))).to_csv(),
}


@pytest.mark.parametrize("as_lists", [False, True])
def test_numbers_beside_an_embedding_are_asked_about(tmp_path, as_lists):
    wide, notes = np.tile(VALUES, 4), {"msp": VALUES[:, 0], "umap_1": VALUES[:, 1], "timestamp": 1e9 + SHUFFLED / 7}
    table = pd.DataFrame({"embedding": wide.tolist()}) if as_lists else pd.DataFrame(wide).add_prefix("f")
    table.assign(split=TABLE["split"], **notes).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"(?s)--use msp=features.*--ignore umap_1.*--ignore timestamp"):
        read_split(tmp_path / "a.csv")
    split = read_split(tmp_path / "a.csv", roles={"msp": "conf", "umap_*": "ignored", "timestamp": "ignored"})
    assert (split.fit, list(split.own_scores)) == (pytest.approx(wide[:6]), ["your −msp"])


def test_named_features_stay_beside_a_few_numbered_ones(tmp_path):
    TABLE.join(pd.DataFrame(np.tile(VALUES, 2)).add_prefix("month_")).to_csv(tmp_path / "a.csv")
    assert read_split(tmp_path / "a.csv").fit == pytest.approx(np.tile(FIT, 3))


def test_shards_join_and_other_numbered_sets_only_when_the_user_says_so(tmp_path):
    for name, rows in TABLE.groupby("split"):
        for at, part in enumerate((rows[:4], rows[4:])):
            part.drop(columns="split").to_parquet(tmp_path / f"{name}-0000{at}-of-00002.parquet")
    assert assert_clean(tmp_path).ood_sets == {}
    np.savez(file := tmp_path / "a.npz", train_0=FIT[:4], train_1=FIT[4:], test=ID, ood=OOD)
    with pytest.raises(InputError, match="do not say what part train_0"):
        read_split(file)
    assert_clean(file, labels=(), roles={"train_0": "fit", "train_1": "fit"})


def test_one_hot_labels_are_class_numbers(tmp_path):
    np.savez(tmp_path / "a.npz", train=FIT, test=ID, ood=OOD, y_train=np.eye(3)[[2, 0] * 3])
    assert_clean(tmp_path / "a.npz", labels=("2", "0"))


@pytest.mark.parametrize("name", TEXTS)
def test_a_table_as_people_save_it(tmp_path, name):
    (file := tmp_path / "split.CSV").write_bytes(TEXTS[name].encode())
    assert_clean(file)


def test_parquet_with_a_list_column_and_ids_in_its_index(tmp_path):
    table = TABLE[["split", "label"]].assign(embedding=list(VALUES), fold=[1, 2] * 9)
    table.set_axis(pd.Index([f"img{at}" for at in range(18)], name="id")).to_parquet(tmp_path / "split.parquet")
    assert assert_clean(tmp_path / "split.parquet").sets["ood_test"].ids[0] == "img12"


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_a_table_a_set_with_no_header_and_its_labels_last(tmp_path, delimiter):
    for name, rows, labels in (("train", FIT, [1, 2] * 3), ("test", ID, [2, 1] * 3), ("ood", OOD, [0] * 6)):
        np.savetxt(tmp_path / f"{name}.csv", np.column_stack([rows, labels]), delimiter=delimiter)
    (tmp_path / "train_labels.txt").write_text("cat\nbig dog\n" * 3)
    with pytest.raises(InputError, match="whole numbers beside fractions"):
        read_split(tmp_path)
    assert_clean(tmp_path, labels=["cat", "big dog"], roles={"4": "ignored"})
    assert_clean(tmp_path, labels="12", roles={"4": "labels", "train_labels.txt": "ignored"})


def test_labels_saved_by_pandas_and_a_further_set(tmp_path):
    np.savez(tmp_path / "a.npz", fit=FIT, id_test=ID, ood_test=OOD[:5], ood_svhn=OOD[1:])
    pd.Series(["NA", "007"] * 3, name="label").to_csv(tmp_path / "train_labels.csv")
    split = read_split(tmp_path)
    assert (split.sets["fit"].labels.tolist(), list(split.ood_sets)) == (["NA", "007"] * 3, ["ood", "svhn"])


def test_tables_are_put_in_one_column_order(tmp_path):
    for (name, rows), order in zip(TABLE.groupby("split"), ("abcd", "dcba", "badc"), strict=True):
        rows[["label", *order]].to_csv(tmp_path / f"{name}.tsv", sep="\t")
    assert_clean(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ("train", "test", "ood", "train_labels"),
        ("X_train", "X_val", "X_OOD", "y_train"),
        ("Xtrain", "idTest", "oodSVHN", "ytrain"),
        ("cifar10_train_feats", "cifar10_test_feats", "svhn_ood_feats", "cifar10_train_targets"),
        ("train__features", "test__features", "ood__features", "train__labels"),
        ("train_id", "test_id", "test_ood", "train_id_labels"),
    ],
)
def test_usual_names_in_files_and_in_archives(tmp_path, names):
    arrays = dict(zip(names, (FIT, ID, OOD, np.array([4, 5] * 3)), strict=True))
    (folder := tmp_path / "files").mkdir()
    np.savez(tmp_path / "ood_train_test.npz", **arrays)
    tensors = {name: torch.tensor(values) for name, values in arrays.items()}
    torch.save(tensors, tmp_path / "a.pt")
    save_file(tensors, tmp_path / "a.safetensors")
    for path in (saved(folder, **arrays), *tmp_path.glob("*.*")):
        assert_clean(path, labels="45")


def test_nested_dicts_pairs_batches_and_bfloat16(tmp_path):
    fit, id_test, ood = (torch.tensor(rows).bfloat16() for rows in (FIT, ID, OOD))
    sets = {
        "train": {"feats": fit, "labels": list("ababab")},
        "test": (id_test, torch.zeros(6)),
        "ood": [*ood.split(4)],
    }
    torch.save(sets, tmp_path / "a.pth")
    split = read_split(tmp_path / "a.pth")
    assert np.array_equal(split.ood_test, ood.float())
    assert (split.sets["fit"].labels[1], split.sets["id_test"].labels[0]) == ("b", "0")


def test_openood_features_and_scores(tmp_path):
    (tmp_path / "scores").mkdir()
    sets = {"train": (FIT, 1), "cifar10": (ID, 1), "svhn": (OOD, -1), "places365": (OOD + 1, -1)}
    for at, (name, (rows, label)) in enumerate(sets.items()):
        np.savez(tmp_path / name, feat_list=rows, label_list=np.full(6, label))
        if at:
            np.savez(tmp_path / "scores" / name, pred=np.ones(6), conf=np.full(6, at), label=np.full(6, label))
    split = read_split(tmp_path)
    assert split.id_test == pytest.approx(ID)
    assert split.ood_test[split.ood_sets["svhn"]] == pytest.approx(OOD)
    assert split.own_scores["your −conf"].tolist() == [-1] * 6 + [-3] * 6 + [-2] * 6
    assert split.sets["ood_test"].labels is None


def test_score_columns_and_validation_sets_are_not_features(tmp_path):
    table = TABLE.assign(energy_score=[None] * 6 + list(range(12)), logit_0=0.5, logit_1=VALUES[:, 0])
    pd.concat([table, TABLE[:6].assign(split="val")]).assign(logit_0=0.5, logit_1=0.1).to_csv(tmp_path / "a.csv")
    split = assert_clean(tmp_path / "a.csv")
    assert (split.own_scores["your energy"].tolist(), len(split.sets["id_val"])) == (list(range(12)), 6)
    assert split.sets["fit"].logits.shape == (6, 2)


def test_scores_in_another_order_are_refused(tmp_path):
    table = TABLE.assign(id=[f"r{at}" for at in range(18)])
    table.to_csv(tmp_path / "features.csv", index=False)
    table[["id", "split"]].assign(score=VALUES[:, 0])[:5:-1].to_csv(tmp_path / "mine.csv", index=False)
    with pytest.raises(InputError, match="different orders"):
        read_split(tmp_path)


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        (("a", "b", "c"), {"a": "fit", "b.npy": "id_test", "c": "ood_test"}),
        (("train", "test", "svhn"), {"svhn": "ood_test"}),
        (("train", "test", "held_out"), {"held_out": "ood_test"}),
        (("mnist_train", "mnist_test", "svhn_test"), {"svhn_test": "ood_test"}),
    ],
)
def test_an_unclear_name_is_asked_about_and_never_guessed(tmp_path, names, roles):
    saved(tmp_path, **dict(zip(names, (FIT, ID, OOD), strict=True)))
    with pytest.raises(InputError, match=r"do not say .* --ood \w+"):
        read_split(tmp_path)
    assert_clean(tmp_path, labels=(), roles=roles)


def test_other_arrays_are_asked_about_once_and_survive_a_repair(tmp_path):
    others = {"train_images": np.ones((6, 2, 2)), "fit_pca": FIT[:, :2], "centres": FIT, "file": np.arange(3)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name, values in {"fit": FIT, "id_test": ID, "ood_test": OOD, **others}.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, values)
    with pytest.raises(InputError, match=r"(?s)--ignore fit_pca.*--ignore centres"):
        read_split(tmp_path / "a.npz")
    split = assert_clean(tmp_path / "a.npz", labels=(), roles={"fit_pca": "ignored", "centres": "ignored"})
    with (tmp_path / "b.npz").open("wb") as file:
        write_split(split.with_rows("fit", np.arange(1, 6)), file)
    again = read_split(tmp_path / "b.npz")
    assert again.sets["fit"].describe(np.array([0])).to_dict("records") == [{"row": 0, "file": "a.npz", "file_row": 1}]
    assert "centres in a.npz" in [entry.source for entry in again.origin.inputs if entry.role is None]
    kept = np.load(tmp_path / "b.npz")
    assert [len(kept[name]) for name in ("fit", "fit_pca", "centres", "file")] == [5, 5, 6, 3]


@given(
    st.permutations(["split", "label", "id", "index"]),
    st.sampled_from(",;\t|"),
    st.sampled_from([str.upper, str.title]),
)
def test_no_order_separator_or_case_makes_an_id_a_feature(tmp_path_factory, order, separator, case):
    table = TABLE.assign(id=SHUFFLED * 1.5, index=SHUFFLED)[[*order[:2], *"abcd", *order[2:]]].rename(columns=case)
    table.to_csv(file := tmp_path_factory.getbasetemp() / "any.csv", sep=separator, index=False)
    assert_clean(file)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV.replace("ood_test", "tset", 1).encode(), r"'tset' in split.csv \(first at row 14\)"),
        (CSV.replace("ood_test", "", 1).encode(), "Row 14 of split.csv has no split"),
        (CSV.replace(str(VALUES[2, 1]), "").encode(), "Row 4 .* nothing in column 'b'"),
        (CSV.replace(str(VALUES[2, 1]), "inf").encode(), "Row 4 .* 'inf' in column 'b'"),
        (CSV.replace(str(VALUES[2, 1]), '"1,234"').encode(), "Row 4 .* '1,234'"),
        (CSV[:-16].encode(), "Row 19 .* nothing in column 'c'"),
        (CSV.replace("ood_test", "fit").encode(), "no OOD test set .* --hold-out"),
        (TEXTS["lists"].replace(f"{VALUES[3, 0]}, ", "").encode(), "Row 5 of split.csv has 3 numbers"),
        (TEXTS["numpy's lists"].replace(str(VALUES[3, 1]), "...").encode(), "Row 5 .* shortened"),
        (b"text,label\nhello there,a\n", "need embedding first"),
        (bytes(range(256)), "not text in UTF-8"),
        (b"", "split.csv is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_names_its_cause(tmp_path, data, message):
    (file := tmp_path / "split.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_split(file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ood_b": np.where(np.eye(6, 4, -3), np.nan, 1)}, "ood_b.npy has a missing or infinite value at row 3"),
        ({"test": ID[:, :3]}, "train.npy has 4, test.npy has 3"),
        ({"ood": OOD[:0]}, "ood.npy has 0 rows"),
        ({"ood": OOD[0]}, "not clear what ood.npy holds"),
        ({"train_labels": np.arange(5)}, "train_labels.npy has 5 labels for 6 rows"),
        ({"test": np.array([{}])}, "test.npy is a pickled array"),
        ({"test_scores": np.ones(6), "ood_scores": np.r_[1, np.inf, 1, 1, 1, 1]}, "ood_scores.npy .* row 1"),
    ],
)
def test_a_bad_array_names_its_file(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_split(saved(tmp_path, **{"train": FIT, "test": ID, "ood": OOD, **change}))


@pytest.mark.parametrize("suffix", ["npz", "npy", "pt", "safetensors", "parquet"])
@pytest.mark.parametrize("kept", [0, 0.3, 0.9])
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix, kept):
    file, tensors = tmp_path / f"cut.{suffix}", {"train": torch.ones(60, 4)}
    {
        "npz": lambda: np.savez(file, train=FIT),
        "npy": lambda: np.save(file, FIT),
        "pt": lambda: torch.save(tensors, file),
        "safetensors": lambda: save_file(tensors, file),
        "parquet": lambda: TABLE.to_parquet(file),
    }[suffix]()
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(InputError, match=f"^cut.{suffix} (is cut short|cannot be read|is damaged)"):
        read_split(file)


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    torch.save({"train": Trap()}, tmp_path / "a.pt")
    np.savez(tmp_path / "a.npz", fit=np.array([Trap()]))
    (tmp_path / "a.npy").write_bytes(pickle.dumps(Trap()))
    for file in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match="pickled"):
            read_split(file)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("suffix", ["npz", "pt", "parquet"])
def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("oodleak_core.support.errors.MAX_FILE_BYTES", 100_000)
    if suffix == "parquet":
        pd.DataFrame({"a": np.zeros(50_000)}).to_parquet(tmp_path / "big.parquet")
    else:
        with zipfile.ZipFile(tmp_path / f"big.{suffix}", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("fit.npy", bytes(200_000))
    with pytest.raises(InputError, match=f"big.{suffix} unpacks to .* the limit"):
        read_split(tmp_path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_arrays_are_unpacked_to_disk(tmp_path, monkeypatch, save):
    monkeypatch.setattr("oodleak_core.sets.arrays.HEAP_BYTES", 10)
    save(tmp_path / "split.npz", fit=FIT, ID_Test=np.asfortranarray(ID), ood_test=OOD, fit_labels=["NA", "007"] * 3)
    assert_clean(tmp_path / "split.npz")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [("manifest.json", '{"format_version": 2}', "newer oodleak"), ("features.npy", "oops", "damaged")],
)
def test_a_bundle_that_cannot_be_opened_says_why(tmp_path, file, text, message):
    write_bundle(tmp_path)
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=message):
        open_bundle(tmp_path)
