"""The compare command."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import save
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import check_output, say


def compare(
    context: typer.Context,
    paths: given.Paths = None,
    benchmark: Annotated[
        Literal["held-out", "open-set", "one-class"], Option(help="The last two make many splits of a bundle.")
    ] = "held-out",
    splits: Annotated[int, Option(min=2, max=100, help="How many open-set splits.")] = 5,
    near: Annotated[list[str] | None, Option(help="An OOD set of the near group. Repeatable.")] = None,
    far: Annotated[list[str] | None, Option(help="An OOD set of the far group. Repeatable.")] = None,
    ranks: Annotated[bool, Option("--ranks", help="Also rank under the other conditions.")] = False,
    csv: Annotated[Path | None, Option(help="Write the leaderboard as CSV.")] = None,
    latex: Annotated[Path | None, Option(help="Write the leaderboard as a LaTeX table.")] = None,
    as_json: given.Json = False,
    trained_on: given.TrainedOn = None,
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
    """Rank all the detectors that the data allows."""
    from oodleak_core.comparison import leaderboard_text, running
    from oodleak_core.comparison.leaderboard import Comparison
    from oodleak_core.explorer.bundle_explorer import Explorer
    from oodleak_core.sets.split import Split
    from oodleak_tools.cli.inputs import open_input, paths_in

    check_output(csv, ".csv", inputs=paths_in(context.params))
    check_output(latex, ".tex")
    if benchmark != "held-out" and (hold_out or condition or share is not None or ranks or near or far):
        raise InputError(f"The {benchmark} benchmark chooses its own classes. Only --features and --seed apply.")
    moved: dict[str, Comparison] = {}
    with showing_progress():
        opened = open_input(context.params, needs_bundle=benchmark != "held-out")
        if isinstance(opened.source, Split):
            found = running.compare(opened.source, near=near or (), far=far or (), seed=seed, progress=False)
            moved = running.after_repair(opened.source, found) if ranks else {}
        elif benchmark == "held-out":
            explorer = Explorer(opened.source, seed)
            found = running.of_setting(explorer, opened.setting)
            moved = running.by_condition(explorer, opened.setting) if ranks else {}
        else:
            explorer = Explorer(opened.source, seed)
            about, settings = running.benchmark_settings(explorer, benchmark, features or "head", splits)
            runs = [running.run_of(explorer, settings[name], name) for name in track(list(settings), "Splits")]
            found = Comparison(about, runs)
    for file, export in ((csv, found.to_csv), (latex, found.to_latex)):
        if file:
            save(file, export())
    conditions = {name: each.to_dict() for name, each in moved.items()}
    if as_json:
        say(json.dumps(found.to_dict() | ({"conditions": conditions} if ranks else {})))
    else:
        say(repr(found) + (f"\n\n{leaderboard_text.ranks_summary(conditions)}" if ranks else ""))
