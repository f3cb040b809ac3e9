"""The rows behind each finding, each beside a row to compare it with."""

import numpy as np
import pandas as pd

from oodleak_core.checks.finding import Exhibit
from oodleak_core.result import Result
from oodleak_core.scoring.neighbours import search, search_table
from oodleak_core.sets.split import Role
from oodleak_core.sets.treatment import treated


def evidence_table(result: Result, most: int | None = None) -> pd.DataFrame:
    """A line a row that a check names, and at most `most` for each exhibit. `partner_…` is its copy or nearest row."""
    exhibits = [(name, each) for name, finding in result.checks.items() for each in finding.exhibits if len(each.rows)]
    tables = [pd.DataFrame(columns=["check", "kind", "set", "row"])]
    for name, exhibit in exhibits:
        rows = exhibit.rows[:most]
        table = result.sets[exhibit.role].describe(rows).assign(check=name, kind=exhibit.kind, set=exhibit.role)
        if exhibit.resembles is not None:
            table["resembles"] = exhibit.resembles[:most]
        if exhibit.partner_role:
            partners = result.sets[exhibit.partner_role].describe(partners_of(result, exhibit, most)[:, 0])
            table = table.assign(partner_set=exhibit.partner_role).join(partners.add_prefix("partner_"))
        tables.append(table.astype(object))
    return pd.concat(tables, ignore_index=True).fillna("").astype({"row": int})


def partners_of(result: Result, exhibit: Exhibit, most: int | None = None, count: int = 1) -> np.ndarray:
    """For each of an exhibit's first `most` rows: its copy, or else its `count` nearest rows of the partner set."""
    if exhibit.partners is not None:
        return exhibit.partners[:most, None]
    assert exhibit.partner_role
    return nearest_rows(result, exhibit.role, exhibit.rows[:most], exhibit.partner_role, count)


def nearest_rows(result: Result, role: Role, rows: np.ndarray, among: Role, count: int = 1) -> np.ndarray:
    split = treated(result.get_split())
    find = search_table if split.treat_as == "table" else search
    return find(split.sets[role].features[rows], split.sets[among].features, count).rows


def suspects_table(result: Result) -> pd.DataFrame:
    """A line a fit row: the suspects, most suspect first, and then the rows that only a warning or a note names."""
    named = evidence_table(result).query("set == 'fit'")
    # The check that knows most of a row speaks for it.
    is_plain = named["kind"] == "suspect"
    named = named.iloc[is_plain.argsort(kind="stable")].drop_duplicates("row").set_index("row")
    rows = np.concatenate([result.suspects, named.index.difference(result.suspects, sort=False)])
    found_by = pd.Series("", rows, dtype=object)
    for name, finding in result.checks.items():
        found_by[finding.rows] = name
    found_by[named.index] = named["check"]
    table = result.sets["fit"].describe(rows).assign(found_by=found_by.to_numpy())
    table.insert(0, "rank", np.arange(1, len(rows) + 1))
    further = named.drop(columns=["check", "set", *table.columns], errors="ignore")
    return table.join(further.loc[:, (further != "").any()], on="row").fillna("")
