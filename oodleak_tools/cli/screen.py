"""The screen command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oodleak_core.support.terminal import showing_progress
from oodleak_tools.cli.output import check_output, say


def screen(
    images: Annotated[
        Path, Argument(help="A folder of images, one subfolder a class, or Parquet with an image column.")
    ],
    out: Annotated[Path, Option(help="The manifest, a new CSV file. The same command resumes an interrupted run.")],
    id_classes: Annotated[
        Path | None, Option(help="One class a line, as `name` or `name: definition`.", show_default="ImageNet-1K")
    ] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Drop images that score this or more.", show_default="0.5")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster: its address, auto or local.")
    ] = None,
    whole_model: Annotated[str | None, Option(help="Another SigLIP, by name or folder.")] = None,
    region_model: Annotated[str | None, Option(help="Another OWL-ViT, by name or folder.")] = None,
) -> None:
    """Find the images of an OOD set that show ID objects. The first run downloads two models, 1.4 GB."""
    from oodleak_tools.screening import job
    from oodleak_tools.screening.classes import read_classes
    from oodleak_tools.screening.manifest import read_manifest
    from oodleak_tools.screening.screener import Settings

    check_output(out, ".csv")
    options = {"threshold": threshold, "whole_model": whole_model, "region_model": region_model}
    classes = tuple(read_classes(id_classes)) if id_classes else None
    settings = Settings(classes, **{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    with showing_progress():
        job.screen(images.expanduser(), out, settings, ray)
    manifest = read_manifest(out)
    lines = [f"Dropped {count:,}: {reason}." for reason, count in manifest.dropped_classes().items()]
    audit = f"To audit a sample, open {out} on the app's Screen page."
    say("\n".join([*lines, f"{manifest.summary()} Wrote {out}.", f"{manifest.residual()} {audit}"]))
