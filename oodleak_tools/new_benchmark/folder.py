"""A new benchmark's files: the lists to train from, and the record of how they were made."""

import hashlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.bundle import SPLIT, Bundle
from oodleak_core.sets.split import Role, Treatment
from oodleak_core.sets.split_file import write_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import IMAGE_SUFFIXES
from oodleak_core.support.wording import counted, listing, series
from oodleak_core.views.text import spreadsheet_csv
from oodleak_tools.new_benchmark.cleaning import Cleaned, clean, row_ids
from oodleak_tools.new_benchmark.drawing import Draw, class_similarity

FORMAT_VERSION = 1
RECORD = "benchmark.json"
LISTS: dict[Role, str] = {"fit": "train", "id_test": "test", "ood_test": "ood"}


@dataclass(frozen=True, eq=False)
class Benchmark:
    bundle: Bundle
    draw: Draw
    seed: int
    cleaned: Cleaned

    @classmethod
    def make(cls, bundle: Bundle, draw: Draw, seed: int = 0, treat_as: Treatment | None = None) -> "Benchmark":
        return cls(bundle, draw, seed, clean(bundle, draw.classes, seed, treat_as))

    @property
    def is_cleared(self) -> bool:
        return self.cleaned.audit.verdict == "no_leak_found"

    @cached_property
    def lists(self) -> dict[str, pd.DataFrame]:
        return {name: self._rows.iloc[self.cleaned.rows[role]] for role, name in LISTS.items()}

    @cached_property
    def id_classes(self) -> list[str]:
        """A class's place here is its number in the image lists."""
        return sorted({*self.lists["train"]["label"], *self.lists["test"]["label"]})

    @cached_property
    def dropped(self) -> pd.DataFrame:
        dropped = self.cleaned.dropped
        rows = self._rows.iloc[dropped["row"].to_numpy(int)][["id", "label"]]
        return rows.assign(set=[LISTS[role] for role in dropped["role"]], reason=dropped["reason"].to_numpy())

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Each file's bytes, by its name in the folder. The same bundle, classes and seed give the same bytes."""
        tables = {f"{name}.csv": rows[["id", "label"]] for name, rows in self.lists.items()}
        tables["dropped.csv"] = self.dropped
        if self.bundle.rows["digest"].any():  # a bundle that was made of features has none
            tables["hashes.csv"] = pd.concat(rows.assign(set=name) for name, rows in self.lists.items())[
                ["set", "id", "xxh3"]
            ]
        files = {name: spreadsheet_csv(table).encode() for name, table in tables.items()} | self._image_lists()
        write_split(self.cleaned.split, arrays := io.BytesIO())
        files[SPLIT] = arrays.getvalue()
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        record = json.dumps({**self.record, "sha256": hashes}, indent=2, ensure_ascii=False)
        return {**files, RECORD: f"{record}\n".encode()}

    @cached_property
    def record(self) -> dict[str, Any]:
        bundle, similarity = self.bundle, class_similarity(self.bundle).loc[list(self.draw.classes), self.id_classes]
        closest = {
            name: {"closest_id_class": cosines.idxmax(), "cosine": round(float(cosines.max()), 3)}
            for name, cosines in similarity.iterrows()
        }
        return {
            "format_version": FORMAT_VERSION,
            "made_with": f"oodleak {version('oodleak')}",
            "cleared": self.is_cleared,
            "summary": self.sentences,
            "bundle": {"title": bundle.title, "model": bundle.model, "xxh3": bundle.content_key},
            "draw": {"kind": self.draw.kind, "seed": self.seed, "classes": closest},
            "ood_classes": list(self.draw.classes),
            "id_classes": self.id_classes,
            "rows": {
                **{name: len(rows) for name, rows in self.lists.items()},
                "dropped": len(self.dropped),
                "train_rows_of_ood_classes": self._n_unused,
            },
            "paragraph": self.cleaned.audit.paragraph,
            "audit": self.cleaned.audit.to_dict(),
        }

    @property
    def sentences(self) -> list[str]:
        how = "" if self.draw.kind == "named" else f" (drawn as {self.draw.kind}, with seed {self.seed})"
        sizes = series([f"{len(rows):,} {name}" for name, rows in self.lists.items()])
        lines = [
            f"OOD: {listing(self.draw.classes, 30)}{how}. The lists have {sizes} rows, of the bundle's "
            f"{len(self._rows):,}. They leave out the OOD classes' {counted(self._n_unused, 'train row')}."
        ]
        by_reason = self.dropped.groupby(["set", "reason"], sort=False).size()
        dropped = [f"{count:,} from {name} ({reason})" for (name, reason), count in by_reason.items()]
        lines.append(f"Dropped {series(dropped)}." if dropped else "No copied or misfiled row was found.")
        if self._are_paths and not self._image_lists():
            lines.append("There are no image lists, since OpenOOD cannot read paths that are absolute or hold spaces.")
        if not self.is_cleared:
            lines.append(f"This benchmark is not cleared. {self.cleaned.audit.reason}")
        if self.cleaned.left_behind:
            lines.append(
                f"About {self.cleaned.left_behind:,} train rows of the OOD classes could not be named, and some are "
                "likely still there. Mend the source's labels, or hold out another class."
            )
        if self.cleaned.audit.checks["class_twins"].status == "found":
            lines.append("Hold out both classes of a pair of twins, or neither.")
        return lines

    def save(self, folder: Path) -> None:
        """The folder appears whole or not at all."""
        check_folder(folder)
        folder = Path(os.path.realpath(folder))
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            draft = Path(scratch, "benchmark")
            for name, content in self.files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            if not folder.exists():
                draft.rename(folder)
                return
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == RECORD):  # keep the user's own folder
                entry.rename(folder / entry.name)

    def zipped(self) -> bytes:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, file in self.files.items():
                archive.writestr(name, file, zipfile.ZIP_STORED if name == SPLIT else zipfile.ZIP_DEFLATED)
        return content.getvalue()

    @cached_property
    def _rows(self) -> pd.DataFrame:
        digests = [f"{digest:016x}" for digest in self.bundle.rows["digest"].to_numpy(np.uint64)]
        return pd.DataFrame({"id": row_ids(self.bundle), "label": self.bundle.labels, "xxh3": digests})

    @property
    def _n_unused(self) -> int:
        return int(np.isin(self.bundle.train_labels, self.draw.classes).sum())

    @property
    def _are_paths(self) -> bool:
        return all(PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES for name in self._rows["id"])

    def _image_lists(self) -> dict[str, bytes]:
        """OpenOOD's: a relative path, a space, and the class's number, which is −1 for OOD."""
        ids = pd.concat(rows["id"] for rows in self.lists.values())
        if not self._are_paths or ids.str.contains(r"^/|\s").any():
            return {}
        numbers = {name: number for number, name in enumerate(self.id_classes)}
        files = {}
        for name, rows in self.lists.items():
            lines = [
                f"{path} {numbers.get(label, -1)}\n" for path, label in zip(rows["id"], rows["label"], strict=True)
            ]
            files[f"imglist/{name}.txt"] = "".join(lines).encode()
        return files


def check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and a benchmark never overwrites one. Choose a new or an empty folder.")
    if not folder.absolute().parent.is_dir():
        raise InputError(f"{folder.parent} is not a folder, so {folder.name} cannot be made in it.")


def named(bundle: Bundle, held_out: Iterable[str]) -> Draw:
    return Draw("named", bundle.find_classes(held_out))


def zipped(bundle: Bundle, held_out: Iterable[str], seed: int = 0) -> bytes:
    """The folder that `oodleak split` would write, as a zip."""
    return Benchmark.make(bundle, named(bundle, held_out), seed).zipped()
