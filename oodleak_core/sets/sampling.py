"""Sampling and dividing labelled rows so that the class proportions are kept."""

import numpy as np
import pandas as pd

TEST_SHARE = 1 / 3  # of a source that has no train and test parts of its own


def sample_by_class(shuffled: pd.DataFrame, most: int | None) -> pd.DataFrame:
    """Up to `most` rows, back in their first order, with the class proportions kept."""
    return shuffled.loc[place_in_class(shuffled).sort_values(kind="stable").index[:most]].sort_index()


def with_parts(rows: pd.DataFrame) -> pd.DataFrame:
    """Where shuffled `rows` have no parts, make a third of each class the test part."""
    if (rows["part"] == "").all():
        return rows.assign(part=np.where(place_in_class(rows) < TEST_SHARE, "test", "train"))
    return rows


def place_in_class(rows: pd.DataFrame) -> pd.Series:
    """How far down its class each row stands, from 0 to 1."""
    groups = rows.groupby("label", dropna=False)["name"]
    return (groups.cumcount() + 0.5) / groups.transform("size")
