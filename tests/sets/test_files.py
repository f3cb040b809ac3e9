import numpy as np
import pandas as pd
import pytest

from oodleak_core import InputError, open_bundle, read_split
from tests.toys import write_bundle

VALUES = np.random.default_rng(0).normal(size=(18, 3)).round(4)
TABLE = pd.DataFrame(VALUES, columns=list("abc"))
TABLE.insert(0, "split", np.repeat(["fit", "id_test", "ood_test"], 6))
TABLE.insert(1, "label", ["NA", "007"] * 9)
CSV = TABLE.to_csv(index=False)


def assert_clean(file):
    split = read_split(file)
    assert np.vstack(list(split.sets.values())) == pytest.approx(VALUES, abs=1e-6)
    assert split.labels["fit"].tolist() == ["NA", "007"] * 3


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        TABLE.to_csv(),
        TABLE.assign(n=range(18), path="x.png", remarks="été 2", sample_id=VALUES[:, 0]).to_csv(index=False),
        TABLE.to_csv(index=False, sep=";", decimal=","),
        TABLE.to_csv(index=False, sep="\t"),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Split\n\nmy split, exported today\n" + CSV.replace("\n", "\n,,,,\n\n \n"),
        CSV.replace("split,label", " Split , LABEL").replace("id_test", "ID Test").replace("ood_test", "OOD-test"),
        CSV.replace("\n", ",\n"),
    ],
    ids=["clean", "index", "ids", "semicolons", "tabs", "windows", "title and gaps", "case", "trailing commas"],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (file := tmp_path / "split.CSV").write_bytes(text.encode())
    assert_clean(file)


def test_parquet_with_a_list_column(tmp_path):
    TABLE[["split", "label"]].assign(embedding=list(VALUES)).to_parquet(tmp_path / "split.parquet")
    assert_clean(tmp_path / "split.parquet")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV.replace("ood_test", "test", 1).encode(), "Row 14 .* split 'test'"),
        (CSV.replace(str(VALUES[2, 1]), "").encode(), "Row 4 .* nothing in column 'b'"),
        (CSV.replace(str(VALUES[2, 1]), '"1,234"').encode(), "Row 4 .* '1,234'"),
        (CSV.replace("ood_test", "fit").encode(), "no ood_test"),
        (CSV.replace("split", "set").encode(), "no header with a 'split' column"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (b"", "no header"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, data, message):
    (file := tmp_path / "split.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_split(file)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_arrays_are_unpacked_to_disk(tmp_path, monkeypatch, save):
    monkeypatch.setattr("oodleak_core.sets.arrays.HEAP_BYTES", 10)
    sets = {"fit": VALUES[:6], "ID_Test": np.asfortranarray(VALUES[6:12]), "ood_test": VALUES[12:]}
    save(tmp_path / "split.npz", **sets, fit_labels=["NA", "007"] * 3)
    assert_clean(tmp_path / "split.npz")


def test_pickles_and_broken_archives_are_refused(tmp_path):
    np.savez(file := tmp_path / "split.npz", fit=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="pickled"):
        read_split(file)
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(InputError, match="not a readable"):
        read_split(file)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [("manifest.json", '{"format_version": 2}', "newer oodleak"), ("features.npy", "oops", "damaged")],
)
def test_a_bundle_that_cannot_be_opened_says_why(tmp_path, file, text, message):
    write_bundle(tmp_path)
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=message):
        open_bundle(tmp_path)
