"""Parts inside one JSON object, as CLINC150 has them: `{"train": [[text, label], …], "oos_test": …}`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from oodleak_core.readers.naming import column_key
from oodleak_core.readers.text import parse_json, read_text
from oodleak_tools.sources import names


def read_nested_json(file: Path, text_column: str) -> tuple[dict[str, pd.DataFrame], list[str]] | None:
    """Each part's table and the keys that hold no examples, or None if the file is not laid out in parts.

    Rows that are lists get the columns "1", "2", …, as in a table without a header.
    """
    try:
        content = parse_json(read_text(file), file.name)
    except ValueError:
        return None  # the reader of tables says what is wrong with it
    if not isinstance(content, dict) or not any(names.role_named(key) in ("fit", "id_test") for key in content):
        return None
    values = dict(_flattened(content, text_column))
    parts = {key: _table(value, text_column) for key, value in values.items() if isinstance(value, list | dict)}
    return parts, [key for key in values if key not in parts]


def _flattened(content: dict[str, Any], text_column: str) -> Iterator[tuple[str, Any]]:
    """An object holds further parts, as `ood/near`, unless it holds the columns of one."""
    for key, value in content.items():
        if isinstance(value, dict) and text_column not in map(column_key, value):
            yield from ((f"{key}/{inner}", part) for inner, part in _flattened(value, text_column))
        else:
            yield key, value


def _table(examples: Any, text_column: str) -> pd.DataFrame:
    table = pd.DataFrame(examples, dtype=object)
    if list(table.columns) == [0]:
        table.columns = pd.Index([text_column])
    table.columns = pd.Index([str(name + 1) if isinstance(name, int) else column_key(name) for name in table.columns])
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))
