"""The compare command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from oodleak_core.sets.setting import Features
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path
from oodleak_core.support.progress import track
from oodleak_core.support.saving import save
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import check_apart, check_output, say

if TYPE_CHECKING:
    from oodleak_core.comparison.leaderboard import Comparison


def compare(
    context: typer.Context,
    paths: given.Paths = None,
    runs: Annotated[
        bool, Option("--runs", help="Each PATH, or each entry of one folder, is a model on the same benchmark.")
    ] = False,
    baseline: Annotated[str | None, Option(help="Test every detector against this one, such as knn.")] = None,
    benchmark: Annotated[
        Literal["held-out", "open-set", "one-class"], Option(help="The last two make many splits of a bundle.")
    ] = "held-out",
    splits: Annotated[int, Option(min=2, max=100, help="How many open-set splits.")] = 5,
    near: Annotated[list[str] | None, Option(help="An OOD set of the near group. Repeatable.")] = None,
    far: Annotated[list[str] | None, Option(help="An OOD set of the far group. Repeatable.")] = None,
    ranks: Annotated[bool, Option("--ranks", help="Also rank under the other conditions.")] = False,
    csv: Annotated[Path | None, Option(help="Write the leaderboard as CSV.")] = None,
    latex: Annotated[Path | None, Option(help="Write the leaderboard as a LaTeX table.")] = None,
    markdown: Annotated[Path | None, Option(help="Write the leaderboard as Markdown.")] = None,
    as_json: given.Json = False,
    trained_on: given.TrainedOn = None,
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
    """Rank all the detectors that the data allows."""
    from oodleak_core.comparison import leaderboard_text, pooling
    from oodleak_tools.cli.inputs import files_read

    options = context.params
    check_apart(csv, latex, markdown)
    for file, suffix in ((csv, ".csv"), (latex, ".tex"), (markdown, ".md")):
        check_output(file, suffix, inputs=files_read(options))
    if benchmark != "held-out" and (hold_out or condition or share is not None or ranks or near or far or runs):
        raise InputError(f"The {benchmark} benchmark chooses its own classes. Only --features and --seed apply.")
    if runs and ranks:
        raise InputError("--ranks is for one run. Give it without --runs.")
    moved: dict[str, Comparison] = {}
    with showing_progress():
        if runs:
            found = pooling.pool({name: _one_run(name, {**options, "paths": [path]}) for name, path in _runs(paths)})
        elif benchmark == "held-out":
            found, moved = _one_split(options)
        else:
            found = _many_splits(options)
    found = found.against(baseline)
    conditions = {name: each.against(baseline).to_dict() for name, each in moved.items()}
    if as_json:
        say(json.dumps(found.to_dict() | ({"conditions": conditions} if ranks else {})))
    else:
        say(repr(found) + (f"\n\n{leaderboard_text.ranks_summary(conditions)}" if ranks else ""))
    for file, export in ((csv, found.to_csv), (latex, found.to_latex), (markdown, found.to_markdown)):
        if file:
            save(file, export())


def _one_split(options: dict[str, Any]) -> tuple["Comparison", dict[str, "Comparison"]]:
    """Its ranking, and with --ranks those under the other conditions."""
    from oodleak_core.comparison import running
    from oodleak_core.explorer.bundle_explorer import Explorer
    from oodleak_core.sets.split import Split
    from oodleak_tools.cli.inputs import open_input

    opened, seed, ranks = open_input(options, scores_alone=True), options["seed"], options["ranks"]
    if isinstance(opened.source, Split) or opened.treat_as or options["near"] or options["far"]:
        split = opened.split(seed)
        found = running.compare(split, near=options["near"] or (), far=options["far"] or (), seed=seed, progress=False)
        return found, running.after_repair(split, found) if ranks else {}
    explorer = Explorer(opened.source, seed)
    return running.of_setting(explorer, opened.setting), running.by_condition(explorer, opened.setting) if ranks else {}


def _many_splits(options: dict[str, Any]) -> "Comparison":
    from oodleak_core.comparison import running
    from oodleak_core.comparison.leaderboard import Comparison
    from oodleak_core.explorer.bundle_explorer import Explorer
    from oodleak_core.sets.bundle import Bundle
    from oodleak_tools.cli.inputs import open_input

    bundle = open_input(options, needs_bundle=True).source
    assert isinstance(bundle, Bundle)
    explorer = Explorer(bundle, options["seed"])
    features: Features = options["features"] or "head"
    about, settings = running.benchmark_settings(explorer, options["benchmark"], features, options["splits"])
    return Comparison(
        about, [running.run_of(explorer, settings[name], name) for name in track(list(settings), "Splits")]
    )


def _runs(paths: list[str] | None) -> list[tuple[str, str]]:
    """Each run's name and path. One folder stands for everything in it."""
    from oodleak_core.comparison.pooling import run_names

    paths = list(paths or ())
    if len(paths) == 1 and (folder := user_path(paths[0])).is_dir():
        paths = sorted(str(entry) for entry in folder.iterdir() if not entry.name.startswith("."))
    return list(zip(run_names(paths), paths, strict=True))


def _one_run(name: str, options: dict[str, Any]) -> "Comparison":
    try:
        return _one_split(options)[0]
    except InputError as error:
        raise InputError(f"In the run {name}: {error}") from None
