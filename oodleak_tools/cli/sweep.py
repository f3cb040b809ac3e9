"""The sweep command."""

import json
from typing import Annotated

from typer import Option

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.sets.setting import CONDITIONS, Condition
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.output import say


def sweep(
    path: given.BundlePath,
    features: given.FeaturesOption = None,
    condition: Annotated[Condition | None, Option(help="Only this condition.")] = None,
    decodable: given.Decodable = Rule.decodable,
    detectable: given.Detectable = Rule.detectable,
    save: Annotated[bool, Option(help="Store the sweep in the bundle, for the app and later runs.")] = False,
    seed: given.Seed = 0,
    as_json: given.Json = False,
) -> None:
    """Hold out every class of a bundle in turn."""
    from oodleak_core.explorer.bundle_explorer import Explorer
    from oodleak_core.sets.demos import open_bundle
    from oodleak_core.views.text import sweep_table

    rule, explorer = Rule(decodable, detectable), Explorer(open_bundle(path), seed)
    features = features or explorer.bundle.opening_features
    settings = explorer.sweep_settings(features, [condition] if condition else CONDITIONS)
    stored = explorer.is_stored(settings) and not save
    with showing_progress():
        if save:
            explorer.store(settings)
        rows = explorer.summaries(settings, rule)
    if as_json:
        say(json.dumps({"features": features, "stored": stored, "settings": rows}))
        return
    say(sweep_table(rows).to_string(index=False, float_format="{:.3f}".format))
    if features == "frozen":
        say("On frozen features, fit-excluded and retrained are the same computation.")
    if stored:
        say("These results are stored with the bundle.")
