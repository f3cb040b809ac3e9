"""The studies end to end on tiny models and made-up data, and the stored results."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from oodleak_core import Explorer, open_bundle
from oodleak_tools.studies import findings, plan, records, study_charts
from oodleak_tools.studies.definitions import whitened_spectrum
from oodleak_tools.training import finetune
from tests.tiny import text_model, timm_folder

CLASSES = {
    "tobacco3482": ["Memo", "b", "c", "d"],
    "tiny_imagenet": ["n02123045", "n02802426"],
    "clinc150": list("abcd"),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)

    def picture(colour):
        Image.fromarray(rng.normal(colour, 30, (4, 4, 3)).clip(0, 255).astype(np.uint8)).save(
            file := io.BytesIO(), "PNG"
        )
        return {"bytes": file.getvalue(), "path": None}

    for dataset, parts in plan.ROWS.items():
        names = CLASSES.get(dataset, ["cat", "dog", "ship", "frog"][: 3 + (dataset == "newsgroups")])
        colours, labels = dict(zip(names, rng.uniform(0, 255, (4, 3)), strict=False)), np.repeat(names, 16)
        (folder / dataset).mkdir()
        for part in parts:
            if dataset in plan.NEAR_TEXT_CLASSES:
                cells = {"text": [" ".join(rng.choice(["meow", "woof", "moo", "red"], 8)) for _ in labels]}
            else:
                cells = {"image": [picture(colours[label]) for label in labels]}
            pd.DataFrame({**cells, "label": labels}).to_parquet(folder / dataset / f"{part}.parquet")
    return folder, {True: text_model(folder / "text"), False: timm_folder(folder / "vit", "test_vit")}


@pytest.mark.parametrize(
    ("study", "count"), [("battery", 36), ("pairs", 36), ("protocol", 12), ("perturbation", 6), ("openood", 1)]
)
def test_a_study_runs_and_then_resumes_without_training(run, data, monkeypatch, study, count):
    folder, models = data
    monkeypatch.setattr(
        plan.Scale,
        "recipe",
        lambda _, planned: replace(planned, model=models[planned.is_text], size=None, training=plan.Training(1, 1)),
    )
    monkeypatch.setitem(plan.NEAR_TEXT_CLASSES, "clinc150", 2)
    monkeypatch.setattr(plan, "RETRAINS", plan.RETRAINS[:1])
    command = ["reproduce", study, "--data", folder, "--work", folder / "work", "--masked-heads", 2]
    code, out, err = run(*command, "--json")
    assert code == 0, err
    record = json.loads(out)
    assert (len(record["settings"]), record["stored"], record["provenance"]["masked_heads"]) == (
        count,
        False,
        2,
    )
    assert json.loads((folder / "work" / f"{study}.json").read_text())["provenance"] == record["provenance"]
    if study == "pairs":
        assert record["settings"][1]["overlap"] == ["tabby is a kind of cat"]
    monkeypatch.setattr(finetune, "fine_tune", None)
    assert json.loads(run(*command, "--json")[1])["settings"] == record["settings"]
    assert "Run of" in findings.summary(record)


def test_missing_data_and_options_without_data_say_so(run, tmp_path):
    assert (
        "needs" in (said := run("reproduce", "battery", "--data", tmp_path, "--work", tmp_path)[2])
        and "train.parquet" in said
    )
    assert "--data" in run("reproduce", "battery", "--full")[2]


def test_the_spectrum_finds_one_stretched_direction_and_invents_none():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(12, 12)) + 4 * np.eye(12)
    fit, id_test, ood = (rng.normal(size=(3000, 12)) for _ in range(3))
    spectrum = whitened_spectrum(fit @ mixing, id_test @ mixing, (ood + 2 * np.eye(12)[0]) @ mixing)
    assert spectrum["ood_test"] == pytest.approx([5] + [1] * 11, rel=0.2)
    assert spectrum["id_test"] == pytest.approx([1] * 12, rel=0.2)


@pytest.mark.parametrize(
    ("study", "count"), [("battery", 52), ("pairs", 24 + 12), ("protocol", 35 * 3), ("perturbation", 6), ("openood", 1)]
)
def test_the_stored_results_are_whole_and_marked_as_stored(run, study, count):
    record = json.loads(run("reproduce", study, "--json")[1])
    assert (record["stored"], len(record["settings"])) == (True, count)
    assert run("reproduce", study)[1].startswith("Stored result")
    if study == "battery":
        kinds = pd.DataFrame(record["settings"]).groupby(["kind", "leaked"]).size().to_dict()
        assert kinds == {("leaked", True): 20, ("matched control", False): 20, ("novel source", False): 12}


def test_a_setting_that_opens_in_explore_shows_the_studys_figures():
    record, explorer = records.stored("protocol"), Explorer(open_bundle("tobacco3482"))
    for row in record["settings"][:3]:
        assert explorer.audit(study_charts.in_explore(record, row)).metrics["knn"].auroc == pytest.approx(
            row["detectors"]["knn"]["auroc"], abs=0.002
        )
    assert study_charts.in_explore(record, record["settings"][-1]) is None
