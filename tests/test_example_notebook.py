import json
from pathlib import Path

NOTEBOOK = Path(__file__).parents[1] / "examples" / "torch_model_to_audit.ipynb"


def test_the_notebook_goes_from_a_leak_to_the_retrained_models_table(tmp_path, monkeypatch):
    """Its cells run in this process, which saves starting a kernel and importing torch again."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    leaked, digits, train = names["leaked"], names["digits"], names["train"].numpy()
    assert (leaked.verdict, names["clean"].verdict) == ("leak", "no_leak_found")
    assert set(names["repaired"].removed["id"].astype(int)) == set(train[digits[train] == 9])
    assert names["fit_excluded"].judgement.found == ["training_exposure"]
    assert (tmp_path / "audit.html").exists()
    table = names["board"]._repr_html_()
    assert "over 3 runs" in table and "Your margin" in table and "±" in table
