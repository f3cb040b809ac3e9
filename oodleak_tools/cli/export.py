"""The export command."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import save
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import check_output, say


def export(
    context: typer.Context,
    out: Annotated[Path, Option(help="The HTML file to write.")],
    paths: given.Paths = None,
    trained_on: given.TrainedOn = None,
    title: Annotated[str, Option(help="The page's heading.")] = "",
    previews: Annotated[bool, Option(help="Put the rows' ids, and their pictures or texts, on the map.")] = False,
    umap: Annotated[bool, Option(help="Make the UMAPs that are missing. Otherwise those maps are PCAs.")] = True,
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
    only: Annotated[
        list[str] | None,
        Option(help="A class for the picker. Repeatable.", show_default="all", rich_help_panel=given.BUNDLE),
    ] = None,
    condition: given.ConditionOption = None,
    share: given.Share = None,
    features: given.FeaturesOption = None,
) -> None:
    """Write an interactive page that opens offline. It holds no pictures, texts, ids or paths unless asked."""
    from oodleak_core.explorer.bundle_explorer import Explorer
    from oodleak_core.explorer.split_explorer import SplitExplorer
    from oodleak_core.sets.ledger import as_lines
    from oodleak_core.sets.split import Split
    from oodleak_core.views.umap_worker import make_umap
    from oodleak_tools.cli.inputs import files_read, open_input
    from oodleak_tools.export.page import bundle_page, split_page
    from oodleak_tools.export.views import opening_class

    check_output(out, ".html", inputs=files_read(context.params))
    make_map = make_umap if umap else None
    with showing_progress():
        opened = open_input(context.params, needs_bundle=bool(only))
        if isinstance(opened.source, Split):
            with tempfile.TemporaryDirectory(prefix="oodleak-") as folder:
                page = split_page(SplitExplorer(opened.source, seed), Path(folder), previews, title, make_map)
            inputs = opened.source.origin.inputs
        elif treat_as:
            raise InputError("--treat-as is for a split. When classes are held out, the features decide.")
        else:
            explorer = Explorer(opened.source, seed)
            if not hold_out:
                opened = replace(opened, chosen={**opened.chosen, "held_out": opening_class(explorer, only or ())})
            page = bundle_page(explorer, opened.setting, Rule(), only or (), previews, title, make_map)
            inputs = explorer.audit(opened.setting).origin.inputs
    save(out, page)
    say("\n".join([*as_lines(inputs), f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB)."]))
