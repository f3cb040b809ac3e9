"""The audit command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import check_apart, check_output, say

EXIT_CODES = {"no_leak_found": 0, "leak": 1, "inconclusive": 3}


def audit(
    context: typer.Context,
    paths: given.Paths = None,
    trained_on: given.TrainedOn = None,
    report: Annotated[Path | None, Option(help="Write an HTML report.")] = None,
    save_scores: Annotated[Path | None, Option(help="Write each test row's scores, as CSV.")] = None,
    save_suspects: Annotated[Path | None, Option(help="Write the suspects, as CSV.")] = None,
    save_evidence: Annotated[Path | None, Option(help="Write the rows behind each finding, as CSV.")] = None,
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
    use: given.Use = None,
    treat_as: given.TreatAs = None,
    hold_out: given.HoldOut = None,
    condition: given.ConditionOption = None,
    share: given.Share = None,
    features: given.FeaturesOption = None,
) -> None:
    """Audit one split. Exits 0 for no leak found, 1 for a leak, 2 for an error, 3 for inconclusive."""
    from oodleak_core.pipeline import audit_split
    from oodleak_core.views.text import wrap
    from oodleak_tools.cli.inputs import files_read, open_input

    rule, inputs = Rule(decodable, detectable), files_read(context.params)
    check_apart(report, save_scores, save_suspects, save_evidence, save_roc, save_histograms)
    check_output(report, ".html", inputs=inputs)
    for table in (save_scores, save_suspects, save_evidence):
        check_output(table, ".csv", inputs=inputs)
    for chart in (save_roc, save_histograms):
        check_output(chart, ".svg", ".png", inputs=inputs)
    with showing_progress():
        opened = open_input(context.params)
        result = audit_split(opened.split(seed), seed, rule)
    say(result.to_json() if as_json else f"{wrap(result.origin.about)}\n\n{result!r}")  # before a write can fail
    for file, write in (
        (report, result.save_report),
        (save_scores, result.save_scores),
        (save_suspects, result.save_suspects),
        (save_evidence, result.save_evidence),
        (save_roc, result.save_chart),
        (save_histograms, lambda file: result.save_chart(file, "scores")),
    ):
        if file:
            write(file)
    raise typer.Exit(EXIT_CODES[result.verdict])
