"""The previews command."""

from typing import Annotated

from typer import Argument

from oodleak_core.support.paths import user_path
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import source_options as raw
from oodleak_tools.cli.output import say


def previews(
    path: Annotated[str, Argument(help="A folder that `oodleak embed` wrote, or a demo's name.")],
    source: Annotated[str | None, Argument(help=raw.SOURCE_HELP, show_default="where it was embedded from")] = None,
    roots: raw.Roots = None,
    text_column: raw.TextColumn = "text",
    label_column: raw.LabelColumn = "label",
    ignore: raw.Ignore = None,
) -> None:
    """Let the app show the pictures or texts of a bundle or a split, from any copy of its source."""
    from oodleak_core.readers.questions import IGNORED
    from oodleak_core.sets.bundle import is_embedded
    from oodleak_core.sets.demos import open_bundle
    from oodleak_core.sets.previews import cached_previews, stored_rows
    from oodleak_tools.sources.layout import Reading
    from oodleak_tools.sources.previews import restore_previews, save_previews
    from oodleak_tools.sources.source import open_source

    folder = user_path(path)
    folder = folder if is_embedded(folder) else open_bundle(path).folder
    reading = Reading(tuple(roots or ()), text_column, label_column, dict.fromkeys(ignore or (), IGNORED))
    with showing_progress():
        if source is None:
            found = restore_previews(folder)
        else:
            found = save_previews(folder, open_source(source, reading), cached_previews(folder))
    say(f"Found {found:,} of the {len(stored_rows(folder)):,} examples.")
