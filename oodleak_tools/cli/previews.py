"""The previews command."""

from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import say


def previews(
    path: given.BundlePath,
    source: given.SourcePath,
    root: given.Root = None,
    text_column: given.TextColumn = "text",
    label_column: given.LabelColumn = "label",
) -> None:
    """Let the app show a bundle's pictures or texts, from any copy of its source."""
    from oodleak_core.sets.demos import open_bundle
    from oodleak_core.sets.previews import cached_previews
    from oodleak_tools.sources.previews import save_previews
    from oodleak_tools.sources.source import open_source

    bundle = open_bundle(path)
    with showing_progress():
        found = save_previews(bundle, open_source(source, root, text_column, label_column), cached_previews(bundle))
    say(f"Found {found:,} of the bundle's {len(bundle.labels):,} examples.")
