"""The class names that Hugging Face keeps in the schema of a Parquet or Arrow file."""

import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from oodleak_core.readers.naming import column_key
from oodleak_core.readers.tables import ARROW, open_arrow


def class_names(file: Path) -> dict[str, list[str]]:
    """By column."""
    if file.suffix.lower() in ARROW:
        schema = open_arrow(pyarrow.memory_map(str(file))).schema
    elif file.suffix.lower() == ".parquet":
        schema = pyarrow.parquet.read_schema(file)
    else:
        return {}
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {column_key(name): feature["names"] for name, feature in features.items() if "names" in feature}


def named_labels(file: Path, labels: pd.Series, column: str) -> pd.Series:
    """Labels as text, by name where the file has names. A number without one, such as −1, is then no label."""
    if names := class_names(file).get(column):
        return labels.map(dict(enumerate(names)))
    return labels.convert_dtypes().astype("string").str.strip().replace("", None)
