"""The commands that work on one split: audit and repair."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from oodleak_core.cli import options as given
from oodleak_core.cli.output import check_output, say
from oodleak_core.scoring.fingerprint import Rule
from oodleak_core.sets.errors import InputError
from oodleak_core.sets.saving import replacing, save
from oodleak_core.views.terminal import showing_progress

EXIT_CODES = {"no_leak_found": 0, "leak": 1, "inconclusive": 3}


def audit(
    context: typer.Context,
    paths: given.Paths = None,
    trained_on: given.TrainedOn = None,
    report: Annotated[Path | None, Option(help="Write an HTML report.")] = None,
    save_scores: Annotated[Path | None, Option(help="Write each test row's scores, as CSV.")] = None,
    save_suspects: Annotated[Path | None, Option(help="Write the suspects, as CSV.")] = None,
    save_roc: Annotated[Path | None, Option(help="Write the ROC curves, as SVG or PNG.")] = None,
    save_histograms: Annotated[Path | None, Option(help="Write the score histograms, as SVG or PNG.")] = None,
    as_json: given.Json = False,
    decodable: given.Decodable = Rule.decodable,
    detectable: given.Detectable = Rule.detectable,
    seed: given.Seed = 0,
    fit: given.Fit = None,
    id_test: given.IdTest = None,
    ood: given.Ood = None,
    id_val: given.IdVal = None,
    ood_val: given.OodVal = None,
    ignore: given.Ignore = None,
    hold_out: given.HoldOut = None,
    condition: given.ConditionOption = None,
    share: given.Share = None,
    features: given.FeaturesOption = None,
) -> None:
    """Audit one split. Exits 0 for no leak found, 1 for a leak, 2 for an error, 3 for inconclusive."""
    from oodleak_core.api import audit_split
    from oodleak_core.cli.opening import open_input, paths_in
    from oodleak_core.views.text import wrap

    rule, inputs = Rule(decodable, detectable), paths_in(context.params)
    check_output(report, ".html")
    for table, chart in ((save_scores, save_roc), (save_suspects, save_histograms)):
        check_output(table, ".csv", inputs=inputs)
        check_output(chart, ".svg", ".png")
    with showing_progress():
        opened = open_input(context.params)
        result = audit_split(opened.split(seed), seed, rule)
    for file, write in (
        (report, result.save_report),
        (save_scores, result.save_scores),
        (save_suspects, result.save_suspects),
        (save_roc, result.save_chart),
        (save_histograms, lambda file: result.save_chart(file, "scores")),
    ):
        if file:
            write(file)
    about = [*(opened.understood or [wrap(result.origin.about)]), *map(wrap, result.origin.notes)]
    say(result.to_json() if as_json else "\n".join([*about, "", repr(result)]))
    raise typer.Exit(EXIT_CODES[result.verdict])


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
    hold_out: given.HoldOut = None,
    condition: given.ConditionOption = None,
    share: given.Share = None,
    features: given.FeaturesOption = None,
) -> None:
    """Write the split without its leaked fit rows."""
    from oodleak_core import repairs
    from oodleak_core.cli.opening import open_input, paths_in
    from oodleak_core.views.text import spreadsheet_csv, wrap

    removed = out.with_suffix(".removed.csv")
    if taken := [file for file in (out, removed) if file.exists()]:
        raise InputError(f"{taken[0]} exists, and repair never overwrites a file. Choose another --out.")
    check_output(out, ".npz", inputs=paths_in(context.params))
    with showing_progress():
        split = open_input(context.params).split(seed)
        repaired = repairs.repair(split, seed=seed)
    with replacing(out) as draft:
        with draft.open("wb") as file:
            repaired.write(split, file)
        save(removed, spreadsheet_csv(repaired.removed))
    lines = [*map(wrap, repaired.sentences), "", repaired.auroc_table.to_string(), "", f"Wrote {out} and {removed}."]
    say(json.dumps(repaired.to_dict()) if as_json else "\n".join(lines))
