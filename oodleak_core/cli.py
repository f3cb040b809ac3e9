"""The `oodleak` command. Each command imports what it needs, so that --help is instant."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from oodleak_core.scoring.fingerprint import Rule
from oodleak_core.sets.conditions import CONDITIONS, Condition, Features, Setting
from oodleak_core.sets.errors import InputError, listing
from oodleak_core.sets.places import APP_FOLDER, OWN_BUNDLE
from oodleak_core.views.terminal import showing_progress

if TYPE_CHECKING:
    from oodleak_core.sets.split import Split

EXIT_CODES = {"no_leak_found": 0, "leak": 1, "inconclusive": 3}
EXIT_ERROR = 2

Target = Annotated[str, Argument(metavar="PATH", help="An .npz or a table, a bundle folder, or a demo's name.")]
BundlePath = Annotated[str, Argument(metavar="PATH", help="A bundle folder or a demo's name.")]
SourcePath = Annotated[str, Argument(help="An image folder, a table, a folder of tables, or torchvision:NAME.")]
Root = Annotated[Path | None, Option(help="Where torchvision keeps its downloads.")]
TextColumn = Annotated[str, Option(help="A table's text column.")]
LabelColumn = Annotated[str, Option(help="A table's label column.")]
HoldOut = Annotated[list[str] | None, Option(help="A bundle's class to call OOD. Repeat it for several.")]
ConditionOption = Annotated[
    Condition | None, Option(help="For a bundle; retrained is leave-class-out.", show_default="leaked")
]
Share = Annotated[float | None, Option(help="How much of the class leaks, from 0 to 1.", show_default="1")]
FeaturesOption = Annotated[
    Features | None, Option(help="Score a trained head, or the frozen backbone.", show_default="head")
]
TrainedOn = Annotated[list[str] | None, Option(help="For a file: a class that the model trained on. Repeatable.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seeds every random choice.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Decodable = Annotated[float, Option(help="The fingerprint needs this decodability or more.")]
Detectable = Annotated[float, Option(help="The fingerprint needs every detector's AUROC under this.")]

cli = typer.Typer(
    help="Find out whether an out-of-distribution benchmark leaks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@cli.command()
def app(
    path: Annotated[str | None, Argument(help="A bundle folder to open beside the demos.")] = None,
    port: Annotated[int | None, Option(show_default="8501, or the next free one")] = None,
    host: Annotated[str | None, Option(help="Listen here, not on localhost. The app has no login.")] = None,
    browser: Annotated[bool, Option(help="Open a browser tab.")] = True,
) -> None:
    """Open the app."""
    if path:
        from oodleak_core.sets.catalogue import open_bundle

        os.environ[OWN_BUNDLE] = str(open_bundle(path).folder.resolve())
    flags = [f"--server.port={port}"] * bool(port) + ["--server.headless=true"] * (not browser)
    flags += [f"--server.address={host}", "--server.allowedHosts=*"] * bool(host)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", str(APP_FOLDER / "app.py"), *flags])


@cli.command()
def embed(
    source: SourcePath,
    model: Annotated[str, Option(help="A timm name (timm/…), or a transformers name or folder.")],
    out: Annotated[Path, Option(help="The bundle folder. The same command resumes an interrupted run.")],
    size: Annotated[int | None, Option(min=1, help="Image side in pixels, or most tokens of a text.")] = None,
    train_rows: Annotated[int | None, Option(min=1, help="Sample this many train rows.")] = None,
    test_rows: Annotated[int | None, Option(min=1, help="Sample this many test rows.")] = None,
    trained_on: Annotated[list[str] | None, Option(help="A class that the model was trained on. Repeatable.")] = None,
    previews: Annotated[bool, Option(help="Copy thumbnails or text snippets into the bundle.")] = False,
    half: Annotated[bool, Option(help="Store float16 features.")] = False,
    full_precision: Annotated[bool, Option(help="Compute in float32 even where bfloat16 is faster.")] = False,
    root: Root = None,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    seed: Seed = 0,
) -> None:
    """Run images or texts through a backbone into a bundle."""
    from oodleak_core.sets.bundle import PREVIEWS
    from oodleak_core.sets.previews import save_previews
    from oodleak_core.sets.sources import open_source

    examples = open_source(source, root, text_column, label_column)
    from oodleak_core.models import embed as embedding

    job = embedding.Job(model, size, train_rows, test_rows, seed, full_precision, half)
    provenance = {
        "source": source,
        "trained_on": trained_on,
        "command": shlex.join(["oodleak", *sys.argv[1:]]),
    }
    with showing_progress():
        bundle = embedding.embed(examples, job, out, provenance)
        if previews:
            save_previews(bundle, examples, out / PREVIEWS)
    for name, cause in bundle.manifest["skipped"].items():
        _say(f"Skipped {name}: {cause}.", err=True)
    n_rows, width = bundle.features.shape
    _say(f"Wrote {out}: {bundle.n_train:,} train and {n_rows - bundle.n_train:,} test rows of {width} features.")


@cli.command()
def previews(
    path: BundlePath,
    source: SourcePath,
    root: Root = None,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
) -> None:
    """Let the app show a bundle's pictures or texts, from any copy of its source."""
    from oodleak_core.sets.catalogue import open_bundle
    from oodleak_core.sets.previews import cached_previews, save_previews
    from oodleak_core.sets.sources import open_source

    bundle = open_bundle(path)
    with showing_progress():
        found = save_previews(bundle, open_source(source, root, text_column, label_column), cached_previews(bundle))
    _say(f"Found {found:,} of the bundle's {len(bundle.labels):,} examples.")


@cli.command()
def audit(
    path: Target,
    hold_out: HoldOut = None,
    condition: ConditionOption = None,
    share: Share = None,
    features: FeaturesOption = None,
    trained_on: TrainedOn = None,
    decodable: Decodable = Rule.decodable,
    detectable: Detectable = Rule.detectable,
    seed: Seed = 0,
    as_json: Json = False,
    report: Annotated[Path | None, Option(help="Also write an HTML report.")] = None,
) -> None:
    """Audit one split. Exits 0 for no leak found, 1 for a leak, 2 for an error, 3 for inconclusive."""
    from oodleak_core.api import audit_split

    rule = Rule(decodable, detectable)
    if report:
        _check_output(report, ".html")
    chosen = {"held_out": hold_out, "condition": condition, "share": share, "features": features}
    with showing_progress():
        split, _, about = _open_split(path, chosen, trained_on, seed)
        result = audit_split(split, seed, rule)
    if report:
        result.save_report(report, about)
    _say(json.dumps(result.to_dict()) if as_json else f"{about}\n\n{result}")
    raise typer.Exit(EXIT_CODES[result.verdict])


@cli.command()
def sweep(
    path: BundlePath,
    features: FeaturesOption = None,
    condition: Annotated[Condition | None, Option(help="Only this condition.")] = None,
    decodable: Decodable = Rule.decodable,
    detectable: Detectable = Rule.detectable,
    save: Annotated[bool, Option(help="Store the sweep in the bundle, for the app and later runs.")] = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Hold out every class of a bundle in turn."""
    from oodleak_core.explorer import Explorer
    from oodleak_core.sets.catalogue import open_bundle
    from oodleak_core.views.text import sweep_table

    rule, explorer = Rule(decodable, detectable), Explorer(open_bundle(path), seed)
    settings = explorer.sweep_settings(features or "head", [condition] if condition else CONDITIONS)
    stored = explorer.is_stored(settings) and not save
    with showing_progress():
        if save:
            explorer.store(settings)
        rows = explorer.summaries(settings, rule)
    if as_json:
        _say(json.dumps({"features": features or "head", "stored": stored, "settings": rows}))
        return
    _say(sweep_table(rows).to_string(index=False, float_format="{:.3f}".format))
    if features == "frozen":
        _say("On frozen features, fit-excluded and retrained are the same computation.")
    if stored:
        _say("These results are stored with the bundle.")


@cli.command()
def repair(
    path: Target,
    out: Annotated[Path, Option(help="A new .npz. The list of removed rows goes beside it.")],
    hold_out: HoldOut = None,
    condition: ConditionOption = None,
    share: Share = None,
    features: FeaturesOption = None,
    trained_on: TrainedOn = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write the split without its leaked fit rows."""
    from oodleak_core import api
    from oodleak_core.sets.files import write_without
    from oodleak_core.views.text import spreadsheet_csv

    _check_output(out, ".npz")
    removed = out.with_suffix(".removed.csv")
    if taken := [file for file in (out, removed) if file.exists()]:
        raise InputError(f"{taken[0]} exists, and repair never overwrites a file. Choose another --out.")
    chosen = {"held_out": hold_out, "condition": condition, "share": share, "features": features}
    with showing_progress():
        split, parts, _ = _open_split(path, chosen, trained_on, seed)
        repaired = api.repair(split, seed=seed)
    with out.open("xb") as file:
        write_without(parts, repaired.removed["row"].to_numpy(), file)
    removed.write_text(spreadsheet_csv(repaired.removed), encoding="utf-8")
    lines = [*repaired.sentences, "", repaired.auroc_table.to_string(), "", f"Wrote {out} and {removed}."]
    _say(json.dumps(repaired.to_dict()) if as_json else "\n".join(lines))


def _open_split(
    path: str, chosen: dict[str, Any], trained_on: list[str] | None, seed: int
) -> tuple["Split", dict[str, Any], str]:
    """The split in a file or a bundle, its arrays as they would be saved, and a line about it."""
    from oodleak_core.explorer import Explorer
    from oodleak_core.sets.catalogue import open_bundle
    from oodleak_core.sets.files import parts_of, read_parts
    from oodleak_core.sets.split import make_split

    if Path(path).is_file():
        if any(value is not None for value in chosen.values()):
            raise InputError(f"{path} is one split. --hold-out, --condition, --share and --features need a bundle.")
        parts = read_parts(Path(path)) | ({"trained_on": trained_on} if trained_on else {})
        return make_split(parts), parts, Path(path).name

    bundle = open_bundle(path)
    if trained_on:
        raise InputError("--trained-on is for a file. A bundle's provenance says what its model trained on.")
    if chosen["share"] is not None and chosen["condition"] not in (None, "leaked"):
        raise InputError("--share is for the leaked condition: in the others, none of the class is in the fit set.")
    if not chosen["held_out"] and "opening_class" not in bundle.manifest:
        raise InputError(f"Name the OOD class with --hold-out. The bundle has: {listing(bundle.classes, 30)}.")
    chosen = {**chosen, "held_out": bundle.find_classes(chosen["held_out"] or [bundle.opening_class])}
    setting = Setting(**{key: value for key, value in chosen.items() if value is not None})
    split = Explorer(bundle, seed).split(setting)
    return split, parts_of(split), setting.describe(bundle.model)


def _check_output(file: Path, suffix: str) -> None:
    if file.suffix.lower() != suffix or not file.parent.is_dir():
        raise InputError(f"{file} must be a file ending in {suffix}, in a folder that exists.")


def _say(message: str, err: bool = False) -> None:
    from oodleak_core.views.text import printable

    try:
        typer.echo(printable(message), err=err)
    except BrokenPipeError:  # `| head` must not change the exit code, which is the verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    # numpy and scipy each bring an OpenBLAS, whose idle threads would spin on the cores that the other needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    try:
        cli()
    except Exception as error:  # Python would exit 1, which here means a leak
        cause = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
        _say(f"Error: {cause}", err=True)
        sys.exit(EXIT_ERROR)
