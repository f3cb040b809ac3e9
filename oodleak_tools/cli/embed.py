"""The embed command."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from oodleak_core.support.errors import InputError
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import say
from oodleak_tools.training.options import Training, parse_blocks

TUNING = "Fine-tuning"


def embed(
    source: given.SourcePath,
    model: Annotated[str, Option(help="A timm name (timm/…), or a transformers name or folder.")],
    out: Annotated[Path, Option(help="The bundle folder. The same command resumes an interrupted run.")],
    size: Annotated[int | None, Option(min=1, help="Image side in pixels, or most tokens of a text.")] = None,
    train_rows: Annotated[int | None, Option(min=1, help="Sample this many train rows.")] = None,
    test_rows: Annotated[int | None, Option(min=1, help="Sample this many test rows.")] = None,
    trained_on: Annotated[list[str] | None, Option(help="A class that the model was trained on. Repeatable.")] = None,
    previews: Annotated[bool, Option(help="Copy thumbnails or text snippets into the bundle.")] = False,
    half: Annotated[bool, Option(help="Store float16 features.")] = False,
    full_precision: Annotated[bool, Option(help="Compute in float32 even where bfloat16 is faster.")] = False,
    root: given.Root = None,
    text_column: given.TextColumn = "text",
    label_column: given.LabelColumn = "label",
    seed: given.Seed = 0,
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
    """Run images or texts through a backbone into a bundle, fine-tuning it if asked."""
    from oodleak_core.sets.bundle import MANIFEST, SPLIT, read_bundle
    from oodleak_tools.sources.source import open_source

    if not train_blocks and (leave_out or learning_rate or epochs != Training.epochs):
        raise InputError("--leave-out, --epochs and --learning-rate are for fine-tuning. Add --train-blocks.")
    training = Training(parse_blocks(train_blocks), epochs, learning_rate) if train_blocks else None
    left_out = (tuple(leave_out),) if together and leave_out else tuple((name,) for name in leave_out or ())
    examples = open_source(source, root, text_column, label_column)
    from oodleak_tools.embedding import embed as embedding

    job = embedding.Job(model, size, train_rows, test_rows, seed, full_precision, half, training, left_out)
    provenance = {
        "source": source,
        "trained_on": trained_on,
        "command": shlex.join(["oodleak", *sys.argv[1:]]),
    }
    with showing_progress():
        skipped = embedding.embed(examples, job, out, provenance, previews)
    for name, cause in skipped.items():
        say(f"Skipped {name}: {cause}.", err=True)
    if (out / MANIFEST).exists():
        bundle = read_bundle(out)
        n_rows, width = bundle.features.shape
        say(f"Wrote {out}: {bundle.n_train:,} train and {n_rows - bundle.n_train:,} test rows of {width} features.")
        for names, variant in bundle.variants.items():
            trained = f"without {', '.join(names)}" if names else "on every class"
            say(f"Fine-tuned {trained}: test accuracy {bundle.accuracy(names, variant):.1%}.")
    if (out / SPLIT).exists():
        say(f"Wrote {out / SPLIT}, with the source's OOD parts. `oodleak audit {shlex.quote(str(out))}` audits it.")
