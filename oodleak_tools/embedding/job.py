"""What to embed a source with, and the folder in which an interrupted run waits."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
import xxhash

from oodleak_core.sets.bundle import UNFINISHED
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import visible_files
from oodleak_tools.backbones.families import model_folder
from oodleak_tools.sources.layout import Source, stamp
from oodleak_tools.training.options import Training

TICKET = "job.json"


@dataclass(frozen=True)
class Job:
    """Everything besides the source that decides a bundle's features."""

    model: str
    size: int | None = None
    train_rows: int | None = None
    test_rows: int | None = None
    seed: int = 0
    full_precision: bool = False
    half: bool = False
    training: Training | None = None
    left_out: tuple[tuple[str, ...], ...] = ()  # a further model is trained without each group of classes

    @property
    def model_folder(self) -> Path | None:
        return model_folder(self.model)

    def ticket(self, source: Source, rows: pd.DataFrame) -> str:
        """Differs between two runs whose chunks must not be mixed."""
        chosen = pd.util.hash_pandas_object(rows[["name", "label", "role", "set"]].astype(str))
        examples = {
            "files": source.stamp,
            "text_column": source.reading.text_column,
            "roots": [str(root.resolve()) for root in source.reading.roots],
            "rows": chosen.to_numpy().tobytes().hex(),
        }
        model_files = stamp(visible_files(self.model_folder)) if self.model_folder else None
        source_key = xxhash.xxh3_128_hexdigest(json.dumps(examples).encode())
        return json.dumps({**asdict(self), "model_files": model_files, "source": source_key})


def check_folder(out: Path, ticket: str) -> None:
    begun = out / UNFINISHED / TICKET
    if begun.exists():
        if begun.read_text() != ticket:
            raise InputError(
                f"{out} holds an unfinished run of another source, model or option, or the files have changed "
                "since. Repeat that command to finish it, or remove the folder, or choose another --out."
            )
    elif out.exists() and (out.is_file() or any(file.is_file() and file.name[0] != "." for file in out.rglob("*"))):
        raise InputError(f"{out} exists and is not empty. Choose another --out, or remove it first.")
