"""The embed command."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli import source_options as raw
from oodleak_tools.cli.output import say
from oodleak_tools.training.options import Training, parse_blocks

TUNING = "Fine-tuning"


def embed(
    source: Annotated[str, Argument(help=raw.SOURCE_HELP)],
    model: Annotated[str, Option(help="A timm name (timm/…), or a transformers name or folder.")],
    out: Annotated[Path, Option(help="The folder to write. The same command resumes an interrupted run.")],
    size: Annotated[int | None, Option(min=1, help="Image side in pixels, or most tokens of a text.")] = None,
    train_rows: Annotated[int | None, Option(min=1, help="Sample this many train rows.")] = None,
    test_rows: Annotated[int | None, Option(min=1, help="Sample this many test rows.")] = None,
    trained_on: given.TrainedOn = None,
    previews: Annotated[bool, Option(help="Copy thumbnails or text snippets into the folder.")] = False,
    half: Annotated[bool, Option(help="Store float16 features.")] = False,
    full_precision: Annotated[bool, Option(help="Compute in float32 even where bfloat16 is faster.")] = False,
    roots: raw.Roots = None,
    text_column: raw.TextColumn = "text",
    label_column: raw.LabelColumn = "label",
    seed: given.Seed = 0,
    fit: raw.Fit = None,
    id_test: raw.IdTest = None,
    ood: raw.Ood = None,
    id_val: raw.IdVal = None,
    ood_val: raw.OodVal = None,
    ignore: raw.Ignore = None,
    train_blocks: Annotated[
        str | None, Option(metavar="N|all", help="Train this many last blocks, or all.", rich_help_panel=TUNING)
    ] = None,
    leave_out: Annotated[
        list[str] | None, Option(help="Also train a model without this class. Repeatable.", rich_help_panel=TUNING)
    ] = None,
    together: Annotated[
        bool, Option("--together", help="One model without all those classes, not one each.", rich_help_panel=TUNING)
    ] = False,
    epochs: Annotated[int, Option(min=1, rich_help_panel=TUNING)] = Training.epochs,
    learning_rate: Annotated[
        float | None, Option(min=0, show_default="0.0005 ÷ the trained blocks", rich_help_panel=TUNING)
    ] = None,
) -> None:
    """Run images or texts through a backbone into a bundle or a split, fine-tuning it if asked."""
    from oodleak_core.readers.class_lists import classes_in, items_typed
    from oodleak_core.readers.questions import IGNORED, OPTIONS
    from oodleak_core.sets.labels import spelled_as_labels
    from oodleak_core.sets.ledger import as_lines
    from oodleak_tools.sources.layout import Reading
    from oodleak_tools.sources.parts import assign_roles
    from oodleak_tools.sources.previews import remember_source
    from oodleak_tools.sources.source import open_source

    if not train_blocks and (leave_out or learning_rate or epochs != Training.epochs):
        raise InputError("--leave-out, --epochs and --learning-rate are for fine-tuning. Add --train-blocks.")
    training = Training(parse_blocks(train_blocks), epochs, learning_rate) if train_blocks else None
    left_out = (tuple(leave_out),) if together and leave_out else tuple((name,) for name in leave_out or ())
    roles: dict[str, str] = {}
    named = {"fit": fit, "id_test": id_test, "ood_test": ood, "id_val": id_val, "ood_val": ood_val, IGNORED: ignore}
    for role, names in named.items():
        for name in names or ():
            if roles.setdefault(name, role) != role:
                raise InputError(f"{name} is given to both {OPTIONS[roles[name]]} and {OPTIONS[role]}. Keep one.")
    trained_classes = classes_in(items_typed(trained_on))
    reading = Reading(tuple(user_path(root) for root in roots or ()), text_column, label_column, roles)
    examples = open_source(source, reading)
    labels = assign_roles(examples)["label"].dropna().unique()  # any question is asked before the slow imports
    provenance = {
        "source": _without_folders(source),
        "trained_on": spelled_as_labels(trained_classes, labels) or None,
        "command": shlex.join(["oodleak", *map(_without_folders, sys.argv[1:])]),
    }
    from oodleak_tools.embedding import embed as embedding
    from oodleak_tools.embedding.job import Job

    job = Job(model, size, train_rows, test_rows, seed, full_precision, half, training, left_out)
    with showing_progress():
        done = embedding.embed(examples, job, out, provenance, previews)
    with suppress(OSError):  # a cache that cannot be written costs only the previews
        remember_source(out, source, reading)
    for name, cause in done.skipped.items():
        say(f"Skipped {name}: {cause}.", err=True)
    say("\n".join(as_lines(done.inputs)))
    _say_what_was_written(out)


def _without_folders(word: str) -> str:
    """A word of the command, with a path from the root or the home folder cut to its last name."""
    from oodleak_core.sets.bundle import last_step

    option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    path = value.removeprefix("local-dir:")
    if Path(path).is_absolute() or path.startswith("~"):
        return option + equals + value.removesuffix(path) + last_step(path)
    return word


def _say_what_was_written(out: Path) -> None:
    from oodleak_core.sets.bundle import MANIFEST, SPLIT, read_bundle

    if (out / MANIFEST).exists():
        bundle = read_bundle(out)
        n_rows, width = bundle.features.shape
        say(f"Wrote {out}: {bundle.n_train:,} train and {n_rows - bundle.n_train:,} test rows of {width} features.")
        for names, variant in bundle.variants.items():
            trained = f"without {', '.join(names)}" if names else "on every class"
            say(f"Fine-tuned {trained}: test accuracy {bundle.accuracy(names, variant):.1%}.")
    if (out / SPLIT).exists():
        say(f"Wrote {out / SPLIT}, with the source's OOD parts. `oodleak audit {shlex.quote(str(out))}` audits it.")
