"""The class names that Hugging Face keeps in a Parquet file's schema."""

import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from oodleak_core.readers import tables


def named_labels(file: Path, labels: pd.Series, column: str) -> pd.Series:
    """Give integer labels the names that Hugging Face keeps in a Parquet file's schema."""
    metadata = pyarrow.parquet.read_schema(file).metadata if file.suffix.lower() == ".parquet" else None
    features = json.loads((metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for name, feature in features.items():
        if tables.column_key(name) == column and "names" in feature:
            return labels.map(dict(enumerate(feature["names"])))
    return labels.convert_dtypes().astype("string").str.strip().replace("", None)
