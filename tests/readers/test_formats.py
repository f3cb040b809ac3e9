"""Each format gives the same split, and damaged bytes give an InputError and nothing else."""

import contextlib
import gzip
import json
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import save_file
from scipy.io import savemat

from oodleak_core import InputError, read_split
from oodleak_core.readers.class_lists import classes_in
from oodleak_core.sets.labels import spelled_as_labels

VALUES = np.random.default_rng(0).normal(size=(18, 4)).round(4)
SETS = dict(zip(("train", "test", "ood"), np.split(VALUES, 3), strict=True))
NUMBERS, WORDS = np.array([4, 5] * 3), ["café", "Größe"] * 3
ARRAYS = SETS | {"train_labels": NUMBERS}
TABLE = pd.DataFrame(VALUES).add_prefix("f").assign(split=np.repeat(list(SETS), 6), label=WORDS * 3)
CSV = TABLE.to_csv(index=False)


def hdf5(file, transposed=False):
    with h5py.File(file, "w", userblock_size=512) as store:
        for name, rows in SETS.items():
            store[f"{name}/features"] = rows.T if transposed else rows
            if transposed:
                store[f"{name}/features"].attrs["MATLAB_class"] = "double"
        store["train/labels"] = WORDS
    with file.open("r+b") as stream:
        stream.write(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM" if transposed else b"")


def arrow_stream(file):
    table = pa.Table.from_pandas(TABLE)
    with pa.ipc.new_stream(str(file), table.schema) as writer:
        writer.write_table(table)


def sheets(file):
    with pd.ExcelWriter(file) as book:
        for name, rows in TABLE.groupby("split"):
            rows.drop(columns="split").to_excel(book, sheet_name=name, index=False, startrow=2)


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("my_test_run/README.md", "Hello")
        for name, rows in TABLE.groupby("split"):
            archive.writestr(f"my_test_run/{name}.csv", rows.drop(columns="split").to_csv())


def batches(file):
    def cut(rows):
        return list(zip(torch.tensor(rows).split(4), torch.tensor(NUMBERS).split(4), strict=True))

    torch.save({name: cut(rows) for name, rows in SETS.items()}, file)


WRITERS = {
    "1252.csv": lambda file: file.write_text(CSV, "cp1252"),
    "16.txt": lambda file: file.write_text(CSV.replace(",", "\t"), "utf-16"),
    "a.csv.gz": lambda file: file.write_bytes(gzip.compress(CSV.encode())),
    "a.xlsx": lambda file: TABLE.to_excel(file, index=False),
    "sheets.xlsx": sheets,
    "a.feather": TABLE.to_feather,
    "a.arrow": arrow_stream,
    "a.parquet": TABLE.to_parquet,
    "a.json": TABLE.to_json,
    "records.json": lambda file: TABLE.to_json(file, orient="records"),
    "b.json": lambda file: TABLE.to_json(file, orient="split"),
    "lists.json": lambda file: file.write_text(json.dumps(TABLE.to_dict("list"))),
    "arrays.json": lambda file: file.write_text(json.dumps({name: each.tolist() for name, each in ARRAYS.items()})),
    "a.jsonl": lambda file: TABLE.to_json(file, orient="records", lines=True),
    "a.h5": hdf5,
    "a.mat": lambda file: savemat(file, ARRAYS),
    "struct.mat": lambda file: savemat(file, {name: {"X": rows, "y": NUMBERS} for name, rows in SETS.items()}),
    "new.mat": lambda file: hdf5(file, transposed=True),
    "a.zip": zipped,
    "a.pt": batches,
    "a.safetensors": lambda file: save_file(ARRAYS, file),
    "big.npz": lambda file: np.savez(file, **{k: v.astype(v.dtype.newbyteorder(">")) for k, v in ARRAYS.items()}),
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


def assert_whole(split):
    assert np.vstack([split.fit, split.id_test, split.ood_test]) == pytest.approx(VALUES, abs=1e-6)
    assert split.sets["fit"].labels.tolist() in (WORDS, list("454545"))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_split(samples, name):
    assert_whole(read_split(f'"{samples / name}"'))


def test_utf8_is_never_taken_for_a_code_page(tmp_path):
    TABLE.assign(label=["绩敢绘触", *TABLE["label"][1:]]).to_json(
        tmp_path / "a.json", orient="records", force_ascii=False
    )
    assert read_split(tmp_path).sets["fit"].labels[:2].tolist() == ["绩敢绘触", "Größe"]


def test_the_embedding_projectors_files(tmp_path):
    np.savetxt(tmp_path / "tensors.tsv", VALUES, delimiter="\t")
    TABLE[["label", "split"]].to_csv(tmp_path / "metadata.tsv", sep="\t", index=False)
    assert_whole(read_split(tmp_path))
    (tmp_path / "metadata.tsv").write_text("\n".join(WORDS * 3))
    with pytest.raises(InputError, match="hold a class out"):
        read_split(tmp_path)


def test_a_file_cannot_reach_other_files(samples, tmp_path):
    with h5py.File(tmp_path / "link.h5", "w") as store:
        store["train"] = h5py.ExternalLink(samples / "a.h5", "train/features")
    with h5py.File(tmp_path / "raw.h5", "w") as store:
        store.create_dataset("train", (6, 4), "u1", external=[(samples / "1252.csv", 0, 24)])
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="keeps data in other files"):
            read_split(file)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(f"../..{tmp_path}/out.csv", CSV)
    assert_whole(read_split(tmp_path / "a.zip"))
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.feather", "a.h5", "a.mat", "a.zip"])
def test_the_limit_on_unpacked_size_holds(samples, monkeypatch, name):
    monkeypatch.setattr("oodleak_core.support.errors.MAX_FILE_BYTES", 500)
    with pytest.raises(InputError, match="unpacks to"):
        read_split(samples / name)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.npy", b"\x93NUMPY\x01\x00\x08\x00{'a': (\n", "a.npy cannot be read, and may be damaged"),
        ("a.pt", b"train,test\n", "not a file that torch.save wrote"),
        ("a.npz", b"PK\x05\x06" + bytes(18), "a.npz is empty"),
        ("a.mat", b"MATLAB 5.0".ljust(124) + b"\x00\x01IM" + bytes(range(14, 99)), "a.mat cannot be read"),
        ("a.pkl", b"", r"a.pkl is a pickle.*np.save\('a', pd.read_pickle\('a.pkl'\)\)"),
        ("a.csv", CSV.replace(str(VALUES[2, 1]), "1e20").encode(), r"size 1e\+20 at row 2, feature 1"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_split(tmp_path / name)


@settings(max_examples=80)
@given(
    st.sampled_from([name for name in WRITERS if name not in ("a.mat", "struct.mat")]),
    st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=3)), min_size=1, max_size=3),
)
def test_damaged_bytes_give_a_split_or_an_input_error(samples, tmp_path_factory, name, changes):
    data = bytearray((samples / name).read_bytes())
    for place, change in changes:
        data[int(place * len(data)) : int(place * len(data)) + 2] = change
    (file := tmp_path_factory.mktemp("damaged") / name).write_bytes(data)
    with contextlib.suppress(InputError):
        assert np.isfinite(read_split(file).fit).all()


KEYS = st.sampled_from(
    [
        "fit",
        "test",
        "ood",
        "val",
        "svhn",
        "arr_0",
        "arr_1",
        "features",
        "labels",
        "split",
        "is_ood",
        "fit_labels",
        "test_labels",
        "ood_labels",
        "test_scores",
        "ood_conf",
        "fit_ids",
        "fit_groups",
        "test_is_ood",
        "fit_logits",
        "fit_pixel_hashes",
        "fit_source_rows",
        "ood_sets",
        "head_weight",
        "head_bias",
        "trained_on",
        "treat_as",
        "input_ledger",
        "left_out_arrays",
        "repair_was_approximate",
    ]
)
ANY_ARRAY = arrays(
    st.sampled_from(["f8", "i1", "?", "U2", "S2", "c8", "M8[s]"]),
    st.one_of(st.sampled_from([(6,), (6, 1), (6, 4)]), array_shapes(min_dims=0, min_side=0, max_side=3)),
)


@settings(max_examples=80)
@given(st.dictionaries(KEYS, ANY_ARRAY, max_size=3), st.booleans())
def test_each_array_of_any_archive_is_in_the_ledger(tmp_path_factory, others, is_whole):
    saved = (SETS if is_whole else {}) | others
    np.savez(file := tmp_path_factory.mktemp("any") / "a.npz", **saved)
    with contextlib.suppress(InputError):
        sources = [entry.source for entry in read_split(file).origin.inputs]
        assert all(any(source.startswith(f"{key} in") for source in sources) for key in saved)


COLUMNS = st.sampled_from(
    [
        "label",
        "class",
        "y",
        "id",
        "path",
        "is_ood",
        "score",
        "conf",
        "logit_0",
        "logits",
        "age",
        "dataset",
        "group",
        "set",
        "text",
        "7",
        "x",
    ]
)
CELLS = st.sampled_from([0, 1, -1, 0.5, "", "a", "train", "1,5", "[1, 2]", "[", "nan", "1e999", True, "é\n"])


@settings(max_examples=40)
@given(st.dictionaries(COLUMNS, st.lists(CELLS, min_size=1, max_size=3), max_size=3))
def test_each_column_of_any_table_is_in_the_ledger(tmp_path_factory, others):
    table = TABLE.assign(**{name: (cells * 18)[:18] for name, cells in others.items()})
    table.to_csv(file := tmp_path_factory.mktemp("any") / "a.csv", index=False)
    with contextlib.suppress(InputError):
        words = " ".join(entry.source for entry in read_split(file).origin.inputs).replace(",", " ").split()
        assert set(others) <= set(words)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Ankle boot 9\nCafé 3\n"),
        ("a.txt", "001.Ankle_boot\n002.café"),
        ("a.txt", "Café Ankle boot"),
        ("a.txt", "['Café', 'Ankle boot']"),
        ("a.csv", '9;"Ankle boot"\r\n3;Café\r\n;\r\n'),
        ("a.json", '["Caf\\u00e9", "Ankle boot"]'),
        ("a.json", '{"known": ["Café", "Ankle boot"], "unknown": ["Boeing 747"]}'),
        ("a.json", '{"0": ["n01", "Café"], "1": ["n02", "Ankle boot"]}'),
        ("a.json", '{"Café": 0, "Ankle boot": 1}'),
        ("a.yaml", "nc: 2\nnames:\n  0: Café\n  1: Ankle boot\n"),
    ],
)
def test_a_class_list_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_text(text, "cp1252")
    labels = ["Ankle boot", "Café", "boot", "Boeing 747", "9"]
    assert spelled_as_labels(classes_in(tmp_path / name), labels) == ("Ankle boot", "Café")


def test_a_name_is_not_taken_for_a_part_of_itself():
    names = ("Boeing 737", "tiger shark", "A")
    assert set(spelled_as_labels(names, ["Boeing 747", "tiger", "shark", "a"])) == set(names)


def test_a_class_list_adds_to_the_files_own_or_is_questioned(tmp_path):
    np.savez(file := tmp_path / "a.npz", **SETS, train_labels=WORDS, trained_on=["ant"])
    assert read_split(file, trained_on="Café").model.trained_on == ("ant", "café")
    (tmp_path / "both.csv").write_text("café,known\nant,unknown")
    for given_list, message in (
        ("classes.yaml", "There is no file classes.yaml"),
        (["cafe", "size"], "None of the training classes"),
        (tmp_path / "both.csv", "known and unknown classes together"),
    ):
        with pytest.raises(InputError, match=message):
            read_split(file, trained_on=given_list)
