"""A screening manifest, and the human audit of a random sample of the images that it keeps."""

import json
import threading
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.readers.tables import read_table
from oodleak_core.scoring.metrics import share_interval
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import save
from oodleak_core.support.wording import listing

BOX = ["box_x", "box_y", "box_width", "box_height"]
REQUIRED_COLUMNS = ["path", "decision", "score", "id_class", "reason", "label", *BOX, "row"]
COLUMNS = [*REQUIRED_COLUMNS, "cause"]  # release 0.2.0 wrote no cause
TEXT_COLUMNS = ("path", "decision", "id_class", "reason", "label", "cause")
SAMPLE_SIZE = 100  # with none contaminated, the interval ends at 3.6%
MARKS = ("clean", "ID object", "unclear")

_marking = threading.Lock()


class Cause(StrEnum):
    """Why an image was dropped."""

    CLASS = "class"  # its whole class overlaps an ID class
    IMAGE = "image"  # it seems to hold an ID object
    UNREADABLE = "unreadable"


def about_file(manifest: Path) -> Path:
    return manifest.with_suffix(".about.json")


@dataclass(frozen=True, eq=False)
class Manifest:
    rows: pd.DataFrame  # indexed by place in the corpus
    about: dict[str, Any]
    images: Path | None
    marks_file: Path

    @cached_property
    def kept(self) -> pd.DataFrame:
        return self.rows[self.rows["decision"] == "keep"]

    @cached_property
    def key(self) -> str:
        """Changes with the kept images, so that marks never speak for another set."""
        return xxhash.xxh3_64_hexdigest(repr(self.kept["path"].to_dict()).encode())

    @cached_property
    def sample(self) -> list[int]:
        """The kept images seed the draw, so that nobody can repeat it until the result looks good."""
        return np.random.default_rng(int(self.key, 16)).permutation(self.kept.index)[:SAMPLE_SIZE].tolist()

    def marks(self) -> dict[int, str]:
        return {int(row): mark for row, mark in self._all_marks().get(self.key, {}).items()}

    def mark(self, row: int, mark: str | None) -> None:
        """Save a mark at once, or take one back. Marks on an earlier state of the manifest stay in the file."""
        with _marking:
            marks = {at: word for at, word in (self.marks() | {row: mark}).items() if word}
            save(self.marks_file, json.dumps({**self._all_marks(), self.key: marks}, indent=1))

    def residual(self) -> str:
        marks, size = self.marks(), len(self.sample)
        if not size:
            return "Residual contamination: no image was kept."
        if not marks:
            return "Residual contamination: not audited."
        if len(marks) < size:
            return f"Residual contamination: not audited ({len(marks)} of {size} images marked)."
        count = sum(mark != "clean" for mark in marks.values())
        low, high = share_interval(count, size)
        return (
            f"Residual contamination: {count / size:.1%} ({count} of {size}; exact 95% interval {low:.1%} to "
            f"{high:.1%}). Unclear images count as contaminated."
        )

    def dropped_classes(self) -> dict[str, int]:
        """For each class that was dropped whole, the reason and the number of its images."""
        reasons = self.rows.loc[self.rows["cause"] == Cause.CLASS, "reason"]
        return dict(sorted(Counter(reasons).items()))

    def summary(self) -> str:
        return f"Kept {len(self.kept):,} of {len(self.rows):,} images, and dropped {len(self.rows) - len(self.kept):,}."

    def _all_marks(self) -> dict[str, dict[str, str]]:
        try:
            return dict(json.loads(self.marks_file.read_text(encoding="utf-8"))) if self.marks_file.exists() else {}
        except (ValueError, TypeError):
            raise InputError(
                f"{self.marks_file} is damaged. Mend it, or move it away to start the audit again."
            ) from None


def read_manifest(file: Path, marks_folder: Path | None = None) -> Manifest:
    if not file.is_file():
        raise InputError(f"{file} is not a file. `oodleak screen` writes a manifest.")
    rows = _read_rows(file)
    about = json.loads(about_file(file).read_text(encoding="utf-8")) if about_file(file).exists() else {}
    images = file.parent / about["images"] if "images" in about else None
    marks = (marks_folder or file.parent) / file.with_suffix(".marks.json").name
    return Manifest(rows, about, images, marks)


def _read_rows(file: Path) -> pd.DataFrame:
    rows = read_table(file, lambda name: name in TEXT_COLUMNS)
    if missing := [name for name in REQUIRED_COLUMNS if name not in rows]:
        raise InputError(f"{file.name} is not a screening manifest: it has no {listing(missing)} column.")
    for name in TEXT_COLUMNS:
        rows[name] = rows[name].fillna("") if name in rows else ""
    rows["decision"] = rows["decision"].str.strip().str.lower()
    for name in ("score", "row", *BOX):  # a spreadsheet may have saved them with decimal commas
        rows[name] = pd.to_numeric(rows[name].astype(str).str.replace(",", "."), errors="coerce")
    has_decision = rows["decision"].isin(["keep", "drop"])
    has_numbers = rows[["score", "row"]].notna().all(axis=1)
    if len(bad := rows.index[~(has_decision & has_numbers)]):
        raise InputError(f"Row {bad[0]} of {file.name} needs a decision of keep or drop, a score and a row.")
    return rows.astype({"row": int}).set_index("row").sort_index()
