"""Parts inside one JSON object, as CLINC150 has them: `{"train": [[text, label], …], "oos_test": …}`."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from oodleak_core.readers.tables import column_key
from oodleak_core.readers.text import read_text
from oodleak_core.support.errors import InputError
from oodleak_tools.sources import names


def read_nested_json(file: Path) -> tuple[dict[str, pd.DataFrame], list[str]] | None:
    """Each part's table and the keys that hold no examples, or None if the file is not laid out in parts."""
    try:
        content = json.loads(read_text(file))
    except ValueError:
        return None  # the reader of tables says what is wrong with it
    if not isinstance(content, dict) or not any(names.role_named(key) in ("fit", "id_test") for key in content):
        return None
    parts = {
        key: _table(file, key, value) for key, value in content.items() if isinstance(value, list | dict) and value
    }
    return parts, [key for key in content if key not in parts]


def _table(file: Path, key: str, examples: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(examples, dtype=object)
    except ValueError:  # an object of single values, such as the data set's description
        table = pd.DataFrame([examples], dtype=object)
    if list(table.columns) in ([0], [0, 1]):
        table = table.rename(columns={0: "text", 1: "label"})
    elif 0 in table.columns:
        raise InputError(f"'{key}' in {file.name} must hold [text, label] pairs, or objects with those names.")
    return table.rename(columns=column_key).set_axis(pd.RangeIndex(1, len(table) + 1))
