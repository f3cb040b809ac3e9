"""The commands that run many audits: compare and reproduce."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from oodleak_core.cli import options as given
from oodleak_core.cli.output import check_output, say
from oodleak_core.sets.errors import InputError
from oodleak_core.sets.progress import track
from oodleak_core.sets.saving import save
from oodleak_core.views.terminal import showing_progress

SIZE = "The size of a run"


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
    from oodleak_core.cli.opening import open_input, paths_in
    from oodleak_core.experiments import comparison
    from oodleak_core.experiments.leaderboard import Comparison
    from oodleak_core.explorer import Explorer
    from oodleak_core.sets.split import Split
    from oodleak_core.views import ranking

    check_output(csv, ".csv", inputs=paths_in(context.params))
    check_output(latex, ".tex")
    if benchmark != "held-out" and (hold_out or condition or share is not None or ranks or near or far):
        raise InputError(f"The {benchmark} benchmark chooses its own classes. Only --features and --seed apply.")
    moved: dict[str, Comparison] = {}
    with showing_progress():
        opened = open_input(context.params, needs_bundle=benchmark != "held-out")
        if isinstance(opened.source, Split):
            found = comparison.compare(opened.source, near=near or (), far=far or (), seed=seed, progress=False)
            moved = comparison.after_repair(opened.source, found) if ranks else {}
        elif benchmark == "held-out":
            explorer = Explorer(opened.source, seed)
            found = comparison.of_setting(explorer, opened.setting)
            moved = comparison.by_condition(explorer, opened.setting) if ranks else {}
        else:
            explorer = Explorer(opened.source, seed)
            about, settings = comparison.benchmark_settings(explorer, benchmark, features or "head", splits)
            runs = [comparison.run_of(explorer, settings[name], name) for name in track(list(settings), "Splits")]
            found = Comparison(about, runs)
    for file, export in ((csv, found.to_csv), (latex, found.to_latex)):
        if file:
            save(file, export())
    conditions = {name: each.to_dict() for name, each in moved.items()}
    if as_json:
        say(json.dumps(found.to_dict() | ({"conditions": conditions} if ranks else {})))
    else:
        say(repr(found) + (f"\n\n{ranking.ranks_summary(conditions)}" if ranks else ""))


def reproduce(
    study: Annotated[Literal["battery", "pairs", "protocol", "perturbation", "openood"], Argument()],
    data: Annotated[Path | None, Option(help="Run the study on this folder. Without it, the stored result.")] = None,
    work: Annotated[
        Path | None, Option(help="Where models and features are kept, so that a run resumes.", show_default="the cache")
    ] = None,
    store: Annotated[bool, Option("--store", help="Replace the stored result, which the app shows.")] = False,
    as_json: given.Json = False,
    full: Annotated[
        bool, Option("--full", help="All rows, each model's own size, all blocks and all heads.", rich_help_panel=SIZE)
    ] = False,
    train_rows: Annotated[int | None, Option(min=1, rich_help_panel=SIZE)] = None,
    test_rows: Annotated[int | None, Option(min=1, rich_help_panel=SIZE)] = None,
    size: Annotated[int | None, Option(min=1, help="Image side in pixels.", rich_help_panel=SIZE)] = None,
    tokens: Annotated[int | None, Option(min=1, help="Most tokens of a text.", rich_help_panel=SIZE)] = None,
    train_blocks: Annotated[int | None, Option(min=1, rich_help_panel=SIZE)] = None,
    epochs: Annotated[int | None, Option(min=1, rich_help_panel=SIZE)] = None,
    masked_heads: Annotated[int | None, Option(min=1, rich_help_panel=SIZE)] = None,
) -> None:
    """Show or rerun one of the paper's studies, or OpenOOD's CIFAR-10 benchmark."""
    from platformdirs import user_cache_path

    from oodleak_core.experiments import findings, records
    from oodleak_core.experiments.plan import Scale

    scale = Scale(full, train_rows, test_rows, size, tokens, train_blocks, epochs, masked_heads)
    if data is None:
        if scale != Scale() or store or work:
            raise InputError("These options are for a run. Name the data folder with --data.")
        record = records.stored(study)
    else:
        work = work or user_cache_path("oodleak") / "studies"
        with showing_progress():
            record = records.run(study, data, work, scale)
        records.write(record, file := (records.STORED if store else work) / f"{study}.json")
        say(f"Wrote {file}.", err=True)
    say(json.dumps(record) if as_json else findings.summary(record))
