"""The reproduce command."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from oodleak_core.support.errors import InputError
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import say

SIZE = "The size of a run"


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

    from oodleak_tools.studies import findings, records
    from oodleak_tools.studies.plan import Scale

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
