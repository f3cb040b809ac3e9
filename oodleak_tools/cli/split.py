"""The split command."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli import options as given
from oodleak_tools.cli.audit import EXIT_CODES
from oodleak_tools.cli.output import say


def split(
    context: typer.Context,
    out: Annotated[Path, Option(help="A new folder for the lists, the split and the audit.")],
    paths: given.Paths = None,
    hold_out: given.HoldOut = None,
    draw: Annotated[
        Literal["near", "far", "any"] | None,
        Option(help="Draw the OOD classes by --seed: near to an ID class, far from all, or any."),
    ] = None,
    classes: Annotated[int | None, Option(min=1, help="How many classes to draw.", show_default="1")] = None,
    seed: given.Seed = 0,
    as_json: given.Json = False,
    trained_on: given.TrainedOn = None,
    fit: given.Fit = None,
    id_test: given.IdTest = None,
    ignore: given.Ignore = None,
    use: given.Use = None,
    treat_as: given.TreatAs = None,
) -> None:
    """Make a benchmark by holding classes out. Exits 0 only if its audit finds no leak, and otherwise as audit does."""
    from oodleak_core.sets.bundle import Bundle
    from oodleak_core.views.text import wrap
    from oodleak_tools.cli.inputs import open_input
    from oodleak_tools.new_benchmark.drawing import draw_classes
    from oodleak_tools.new_benchmark.folder import RECORD, Benchmark, check_folder, named

    if bool(hold_out) == bool(draw) or (classes and not draw):
        raise InputError("Name the OOD classes with --hold-out, or else draw them with --draw and --classes.")
    check_folder(out := user_path(out))
    not_offered = dict.fromkeys(("ood", "id_val", "ood_val", "condition", "share", "features"))
    with showing_progress():
        bundle = open_input({**not_offered, **context.params}, needs_bundle=True).source
        assert isinstance(bundle, Bundle)
        chosen = draw_classes(bundle, draw, classes or 1, seed) if draw else named(bundle, hold_out or ())
        benchmark = Benchmark.make(bundle, chosen, seed, treat_as)
    benchmark.save(out)
    if as_json:
        say(benchmark.files[RECORD].decode().rstrip())
    else:
        say("\n".join([repr(benchmark.cleaned.audit), "", *map(wrap, benchmark.sentences), f"Wrote {out}."]))
    raise typer.Exit(EXIT_CODES[benchmark.cleaned.audit.verdict])
