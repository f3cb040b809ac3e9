"""The arguments and options that say how to read raw images and texts."""

from pathlib import Path
from typing import Annotated

from typer import Option

SOURCE_HELP = "A folder of images, tables or image lists, one table, or torchvision:NAME."
PARTS = "Saying which set is which: a folder, a file, a part of a file or a class"

Roots = Annotated[
    list[Path] | None,
    Option("--root", help="Where image lists' paths start (repeatable), or torchvision keeps its downloads."),
]
TextColumn = Annotated[str, Option(help="A table's text column: its name, or its number if there is no header.")]
LabelColumn = Annotated[str, Option(help="A table's label column, likewise.")]
Fit = Annotated[list[str] | None, Option(help="The fit set. Repeat it to join parts.", rich_help_panel=PARTS)]
IdTest = Annotated[list[str] | None, Option(help="The ID test set. Repeatable.", rich_help_panel=PARTS)]
Ood = Annotated[list[str] | None, Option(help="An OOD test set or class. Repeatable.", rich_help_panel=PARTS)]
IdVal = Annotated[list[str] | None, Option(help="The ID validation set.", rich_help_panel=PARTS)]
OodVal = Annotated[list[str] | None, Option(help="An OOD validation set. Repeatable.", rich_help_panel=PARTS)]
Ignore = Annotated[list[str] | None, Option(help="Leave this out. Repeatable.", rich_help_panel=PARTS)]
