"""The arguments and options that several commands take."""

from typing import Annotated, Literal

from typer import Argument, Option

from oodleak_core.sets.setting import Condition, Features

BUNDLE, SETS = "Holding classes out of a bundle or a labelled data set", "Saying which set is which: a name or a file"

Paths = Annotated[
    list[str] | None,
    Argument(metavar="PATH...", help="Files of features, a folder of them, a bundle folder or a demo's name."),
]
BundlePath = Annotated[str, Argument(metavar="PATH", help="A bundle folder or a demo's name.")]
HoldOut = Annotated[
    list[str] | None, Option(help="A class to call OOD. Repeat it for several.", rich_help_panel=BUNDLE)
]
ConditionOption = Annotated[
    Condition | None, Option(help="retrained is leave-class-out.", show_default="leaked", rich_help_panel=BUNDLE)
]
Share = Annotated[
    float | None, Option(help="How much of the class leaks, from 0 to 1.", show_default="1", rich_help_panel=BUNDLE)
]
FeaturesOption = Annotated[
    Features | None,
    Option(help="What the detectors score.", show_default="head, or fine-tuned if it was", rich_help_panel=BUNDLE),
]
Fit = Annotated[list[str] | None, Option(help="The fit set. Repeat it to join parts.", rich_help_panel=SETS)]
IdTest = Annotated[list[str] | None, Option(help="The ID test set.", rich_help_panel=SETS)]
Ood = Annotated[list[str] | None, Option(help="An OOD test set. Repeatable.", rich_help_panel=SETS)]
IdVal = Annotated[list[str] | None, Option(help="The ID validation set.", rich_help_panel=SETS)]
OodVal = Annotated[list[str] | None, Option(help="An OOD validation set. Repeatable.", rich_help_panel=SETS)]
Ignore = Annotated[
    list[str] | None, Option(help="A set, file, array or column to leave out. Repeatable.", rich_help_panel=SETS)
]
Use = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=KIND",
        help="What a column or an array holds: features, labels, logits, ids, groups, scores, conf, is_ood or split.",
        rich_help_panel=SETS,
    ),
]
TreatAs = Annotated[
    Literal["embeddings", "table"] | None,
    Option(help="Whether the features are a model's embeddings or a table's columns.", show_default="automatic"),
]
TrainedOn = Annotated[
    list[str] | None, Option(help="A class that the model trained on, or a file of them. Repeatable.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seeds every random choice.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Decodable = Annotated[float, Option(help="The fingerprint needs this decodability or more.")]
Detectable = Annotated[float, Option(help="The fingerprint needs every detector's AUROC under this.")]
