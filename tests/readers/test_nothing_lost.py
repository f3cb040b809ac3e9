"""Files of which a library, or a guess from a name, would silently give only a part."""

import io
import json
import shlex
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from scipy.io import savemat

from oodleak_core import InputError, read_split
from oodleak_core.readers.class_lists import classes_in
from oodleak_core.readers.naming import FIELD_WORDS
from oodleak_core.readers.shards import missing_shards
from tests.embedding.test_layouts import read as read_source
from tests.embedding.test_layouts import texts
from tests.readers.test_rule import FIT, ID, MORE, OOD, SETS, TABLE, left_out, write

TESTS = {"test.npy": ID, "ood.npy": OOD}
LABELS = {"fit_labels": np.resize(["ant", "bee"], 24), "ood_test_labels": np.full(7, "cat")}


@pytest.mark.parametrize(
    ("names", "lacking"),
    [
        ("a-00000-of-00003.npy a-00001-of-00003.npy b-00002-of-00003.npy", ["number 2", "numbers 0, 1"]),
        ("a-00000-of-00003-ab12.parquet a-00002-of-00003-cd34.parquet", ["number 1"]),
        ("a_1of3.npy a_3of3.npy", ["number 2"]),
        ("a/part0/x.npy a/part2/x.npy", ["number 1"]),
        ("a_Shard2.npy", ["number 1"]),
        ("a/0000.parquet a/0001.parquet a/0003.parquet", ["number 2"]),
        ("a_1_of_2.npy a_2_of_2.npy b_0_of_1.npy a_part1_cats.npy a_part2_dogs.npz", []),
        ("a_fold_1_of_5.npy a_batch256.npy a_rank8.npy a_chunk0.npy a_chunk500.npy a_0.npy a_1.npy a_3.npy", []),
    ],
)
def test_gaps_in_the_numbers_of_shards(names, lacking):
    assert [text.split(" lack ")[1].split(".")[0] for text in missing_shards(names.split()).values()] == lacking


@pytest.mark.parametrize(
    "shards",
    [
        {"train-00000-of-00003.npy": FIT[:12], "train-00001-of-00003.npy": FIT[12:]},
        {"a.npz": {"train_part1": FIT[:12], "train_part3": FIT[12:]}},
    ],
)
def test_a_missing_shard_is_asked_about(run, tmp_path, shards):
    code, _, err = run("audit", write(tmp_path, shards | TESTS))
    (name,) = shlex.split(err.partition("add --ignore")[2].strip().removesuffix("."))
    assert (code, "lack number 2" in err) == (2, True)
    assert left_out(read_split(tmp_path, roles={name: "ignored"})) == [name]


def test_embed_asks_about_a_missing_shard_and_the_training_classes(tmp_path):
    for name in ("train-00000-of-00003", "train-00001-of-00003", "test-00000-of-00001"):
        texts("a", "b").to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(InputError, match="lack number 2"):
        read_source(tmp_path)
    read_source(tmp_path, "--ignore 'train-#-of-00003.parquet (missing shards)'")
    write(tmp_path, {"train-00002-of-00003.parquet": "x", ".git/HEAD": "x"})
    read_source(tmp_path, "--ignore train-00002-of-00003.parquet")
    with pytest.raises(InputError, match=r"trained_on.yaml is not a file that embed reads"):
        read_source(write(tmp_path, {"trained_on.yaml": "[a]"}), "--ignore train-00002-of-00003.parquet")


def save_stream(file, rows):
    table = pa.Table.from_pandas(pd.DataFrame(rows).add_prefix("f"))
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


SAVERS = {
    "train.npy": np.save,
    "train.npz": np.savez,
    "train.pt": lambda file, rows: torch.save(torch.tensor(rows), file),
    "train.pth": lambda file, rows: torch.save(torch.tensor(rows), file, _use_new_zipfile_serialization=False),
    "train.mat": lambda file, rows: savemat(file, {"x": rows}),
    "train.parquet": lambda file, rows: pd.DataFrame(rows).add_prefix("f").to_parquet(file),
    "train.feather": lambda file, rows: pd.DataFrame(rows).add_prefix("f").to_feather(file),
    "train.arrow": save_stream,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_that_was_saved_into_twice_is_refused(tmp_path, name):
    with (write(tmp_path, TESTS) / name).open("wb") as file:
        SAVERS[name](file, FIT)
        file.flush()
        assert np.array_equal(read_split(tmp_path).fit, FIT)
        SAVERS[name](file, MORE)
    with pytest.raises(InputError, match=r"saved into twice|more than one variable"):
        read_split(tmp_path)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(("name", "again"), [("a.npz", "fit.npy"), ("a.zip", "fit.npy"), ("a.zip", "./fit.npy")])
def test_an_archive_with_one_name_twice_is_refused(tmp_path, name, again):
    with (tmp_path / name).open("wb") as file:
        np.savez(file, **SETS)
    np.save(member := io.BytesIO(), MORE)
    with zipfile.ZipFile(tmp_path / name, "a") as archive:
        archive.writestr(again, member.getvalue())
    with pytest.raises(InputError, match=r"more than one member called fit.npy|unpack to one name"):
        read_split(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.json", read_split),
        ("a.jsonl", read_split),
        ("a.json", read_source),
        ("a.json", classes_in),
        ("a.yaml", classes_in),
    ],
)
def test_a_repeated_key_is_refused(tmp_path, name, read):
    with pytest.raises(InputError, match=f"{name} has more than one key called train"):
        read(write(tmp_path, {name: '{"train": ["a"], "test": ["b"], "train": ["c"]}'}) / name)


def test_batches_with_a_key_that_the_first_lacks_are_refused(tmp_path):
    rows = torch.tensor(FIT)
    torch.save([{"x": rows}, {"x": rows, "more": rows}], write(tmp_path, TESTS) / "train.pt")
    with pytest.raises(InputError, match="keys differ"):
        read_split(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trained_on.yaml", "names: [ant, bee, cat]"),
        ("trained_on.txt", "ant\nbee\ncat"),
        ("lists/Train-Classes.csv", "0,ant\n1,bee\n2,cat"),
        ("known_classes.json", json.dumps({"ant": 0, "bee": 1, "cat": 2})),
        ("toy_seen_class_names.npy", np.array(["ant", "bee", "cat"])),
        ("b.npz", {"train_classes": ["ant", "bee", "cat"]}),
    ],
)
def test_a_list_that_is_named_as_the_training_classes_is_read(tmp_path, name, content):
    split = read_split(write(tmp_path, {"a.npz": SETS | LABELS, name: content}))
    assert (split.model.trained_on, left_out(split)) == (("ant", "bee", "cat"), [])
    assert read_split(tmp_path, roles={name: "ignored"}).model.trained_on is None


@pytest.mark.parametrize("name", ["trained_on.md", "train_classes.txt"])
def test_such_a_list_is_asked_about_if_it_cannot_be_read(tmp_path, name):
    with pytest.raises(InputError, match=f"--ignore {name}"):
        read_split(write(tmp_path, {"a.npz": SETS, name: "ant\nbee\nant"}))


def test_such_a_list_is_refused_if_it_matches_no_label(tmp_path):
    with pytest.raises(InputError, match=r"trained_on.txt: None of the training classes"):
        read_split(write(tmp_path, {"a.npz": SETS | LABELS, "trained_on.txt": "fourmi\nabeille\nchat"}))


def test_labels_and_other_lists_are_not_the_training_classes(tmp_path):
    files = {"train_classes.txt": "ant\nbee\n" * 12, "not_trained_on.yaml": "[cat]", "get_train_classes.py": "x"}
    split = read_split(write(tmp_path, {"a.npz": SETS, **files}))
    assert (split.model.trained_on, list(split.classes("fit"))) == (None, ["ant", "bee"])


def test_only_probabilities_are_left_out_as_predictions(tmp_path):
    files = {"a.npz": SETS, "ood_prob.npy": np.full((7, 4), 0.25)}
    assert left_out(read_split(write(tmp_path, files))) == ["ood_prob.npy"]
    with pytest.raises(InputError, match=r"do not sum to 1.*ood_prob.npy=features"):
        read_split(write(tmp_path, {"ood_prob.npy": OOD + 1}))
    assert len(read_split(tmp_path, roles={"ood_prob.npy": "features"}).ood_test) == 14


@pytest.mark.parametrize("suffix", ["npy", "csv", "npz"])
def test_no_word_in_its_name_loses_an_ood_set(tmp_path, suffix):
    for word in sorted(FIELD_WORDS | {"group", "split", "images"}):
        name, rows = f"ood_{word}_swap", OOD + 1
        files = {
            "npy": {"a.npz": SETS, f"{name}.npy": rows},
            "csv": {"a.npz": SETS, f"{name}.csv": pd.DataFrame(rows).add_prefix("f")},
            "npz": {"a.npz": SETS | {name: rows}},
        }
        try:
            assert len(read_split(write(tmp_path / word, files[suffix])).ood_test) == 14, word
        except InputError:
            assert word != "name"


def test_a_table_with_the_features_columns_is_not_left_out_as_scores(tmp_path):
    named = {"train": FIT, "test": ID, "ood": OOD, "ood_score_swap": OOD + 1}
    write(tmp_path, {f"{name}.csv": pd.DataFrame(rows, columns=list("abcdefgh")) for name, rows in named.items()})
    with pytest.raises(InputError, match="has the features' columns"):
        read_split(tmp_path)
    assert len(read_split(tmp_path, roles={"ood_score_swap.csv": "features"}).ood_test) == 14


def test_hidden_data_is_read_and_other_hidden_files_are_listed(tmp_path):
    hidden = dict.fromkeys([".git/HEAD", ".gitignore", ".zenodo.json", "._a.npz", ".DS_Store"], "x")
    split = read_split(write(tmp_path, {"a.npz": SETS, ".ood_near.npy": MORE, **hidden}))
    assert (len(split.ood_test), left_out(split)) == (13, [".git", ".gitignore", ".zenodo.json"])
    with pytest.raises(InputError, match=r"--ignore \.train"):
        read_split(write(tmp_path, {".train/x.npy": MORE}))


def test_a_point_in_a_text_cell_may_mark_thousands(tmp_path):
    table = TABLE.assign(id="1.920", f0=["1.920", "0.125", *range(39)])
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert read_split(tmp_path).fit[0, 0] == pytest.approx(1.92)
    table.assign(f0=[800, "1.920", *range(39)]).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match=r"Row 3 of a.xlsx has '1.920' as text"):
        read_split(tmp_path)
