"""Views as the data that page.js reads. Whatever several views share is stored once."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.views import frames
from oodleak_core.views.report import html
from oodleak_tools.export.views import View

GRID = 1000  # places on the map are whole numbers up to this
UNDRAWN = "-"


class Contents:
    """The page's rows are those that any view draws, in the order in which they are first drawn."""

    def __init__(self, views: Iterable[View], drawn_rows: int) -> None:
        self.views: list[dict[str, Any]] = []
        self.columns: dict[str, int] = {}  # the number of each distinct column of a ROC table, by its JSON
        self.drawn: list[pd.DataFrame] = []
        for view in views:
            self._add(view, drawn_rows)
        scene = view.scene  # all of them name and picture the rows alike
        self.rows = pd.unique(np.concatenate([table.index for table in self.drawn]))
        self.labels, self.names = scene.labels[self.rows], scene.names[self.rows]
        self.preview_kind = scene.preview_kind
        self.previews: list[str | None] = []
        if self.preview_kind:
            previews = scene.previews[self.preview_kind].reindex(self.rows)
            self.previews = [preview if isinstance(preview, str) else None for preview in previews]

    def _add(self, view: View, drawn_rows: int) -> None:
        scene, result = view.scene, view.scene.result
        numbered = replace(scene, names=np.arange(len(scene.labels)), previews=scene.previews[[]])
        drawn = frames.map_frame(numbered, "knn", drawn_rows).set_index("row")[["x", "y", "set"]]
        self.drawn.append(drawn)
        columns = {name: json.dumps(values.tolist()) for name, values in view.curves.items()}
        self.views.append(
            {
                "choice": view.choice,
                "condition": view.condition,
                "about": view.about,
                "verdict": str(html.verdict(result)),
                "evidence": str(html.evidence(result) + html.breakdown(result)),
                "curves": {name: self.columns.setdefault(text, len(self.columns)) for name, text in columns.items()},
                "layout": f"{scene.atlas.content_key}-{numbered.map.method}",
                "method": numbered.map.method,
                "mapTitle": numbered.map_title,
                "rowsInAll": sum(map(len, scene.rows.values())),
            }
        )

    def data(self) -> dict[str, Any]:
        by_layout = defaultdict(list)
        for view, drawn in zip(self.views, self.drawn, strict=True):
            by_layout[view["layout"]].append(drawn)
        numbers = {key: number for number, key in enumerate(by_layout)}  # a key is a hash of the user's features
        return {
            "views": [{**view, "layout": numbers[view["layout"]]} for view in self.views],
            "columns": [json.loads(text) for text in self.columns],
            "members": [self._members(drawn) for drawn in self.drawn],
            "layouts": [self._layout(pd.concat(tables)) for tables in by_layout.values()],
            "grid": GRID,
            "labels": self.labels.tolist(),
            "names": self.names.tolist(),
        }

    def _members(self, drawn: pd.DataFrame) -> dict[str, Any]:
        """The sets in drawing order, and a character for each of the page's rows: the number of its set."""
        numbers, sets = pd.factorize(drawn["set"])
        codes = pd.Series(numbers.astype(str), drawn.index).reindex(self.rows, fill_value=UNDRAWN)
        return {"sets": sets.tolist(), "codes": "".join(codes)}

    def _layout(self, drawn: pd.DataFrame) -> dict[str, list[int]]:
        places = drawn[~drawn.index.duplicated()][["x", "y"]].reindex(self.rows, fill_value=0)
        return {axis: (places[axis] * GRID).round().astype(int).tolist() for axis in ("x", "y")}


def packed(data: Any) -> str:
    """JSON, gzipped, in base 64. No text of the user's can then end the element that holds it."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()
