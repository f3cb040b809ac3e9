"""The repair command."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import replacing, save
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import check_output, say


def repair(
    context: typer.Context,
    out: Annotated[Path, Option(help="A new .npz. The list of removed rows goes beside it.")],
    paths: given.Paths = None,
    trained_on: given.TrainedOn = None,
    as_json: given.Json = False,
    seed: given.Seed = 0,
    fit: given.Fit = None,
    id_test: given.IdTest = None,
    ood: given.Ood = None,
    id_val: given.IdVal = None,
    ood_val: given.OodVal = None,
    ignore: given.Ignore = None,
    use: given.Use = None,
    treat_as: given.TreatAs = None,
    hold_out: given.HoldOut = None,
    condition: given.ConditionOption = None,
    share: given.Share = None,
    features: given.FeaturesOption = None,
) -> None:
    """Write the split without its leaked fit rows."""
    from oodleak_core import api
    from oodleak_core.views.text import spreadsheet_csv, wrap
    from oodleak_tools.cli.inputs import files_read, open_input

    check_output(out, ".npz", inputs=files_read(context.params))
    removed = out.with_suffix(".removed.csv")
    if taken := [file for file in (out, removed) if os.path.lexists(file)]:
        raise InputError(f"{taken[0]} exists, and repair never overwrites a file. Choose another --out.")
    with showing_progress():
        split = open_input(context.params).split(seed)
        repaired = api.repair(split, seed=seed)
    with replacing(out) as draft:
        with draft.open("wb") as file:
            repaired.write(file)
        save(removed, spreadsheet_csv(repaired.removed))
    lines = [*map(wrap, repaired.sentences), "", repaired.auroc_table.to_string(), "", f"Wrote {out} and {removed}."]
    say(json.dumps(repaired.to_dict()) if as_json else "\n".join(lines))
