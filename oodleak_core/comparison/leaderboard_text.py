"""A comparison of detectors in words and tables, from its `to_dict()`, so that a stored one looks the same."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from oodleak_core.support.wording import with_interval
from oodleak_core.views.text import ICONS, VERDICTS, spreadsheet_csv, verdict_words, wrap

Found = Mapping[str, Any]
LEVEL = 0.05
SHARES = {
    "id_flagged_at_95_ood_caught": "FPR@95 (a)",
    "ood_accepted_at_95_id_accepted": "FPR@95 (b)",
    "aupr_in": "AUPR-in",
    "aupr_out": "AUPR-out",
}
KEY = (
    "FPR@95 (a) is the share of ID flagged when 95% of OOD is caught, as in OpenOOD v1.5; (b) is the share of OOD "
    "accepted when 95% of ID is accepted, as in v1 and NINCO. p is the paired test against the leader, Holm-corrected."
)
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$"}
LATEX |= {"–": "--", "−": "$-$", "|": r"\textbar{}", **{sign: "\\" + sign for sign in "&%$#_{}"}}


def numbers(found: Found) -> pd.DataFrame:
    rows = {}
    for name, row in found["detectors"].items():
        rows[name] = {key: value for key, value in row.items() if key not in ("groups", "parts")}
        for part, figures in (row["groups"] | row["parts"]).items():
            rows[name] |= {f"{part} {figure}": value for figure, value in figures.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("detector")


def readable(found: Found) -> pd.DataFrame:
    def area(row: Found) -> str:
        return with_interval(row["auroc"], row["low"], row["high"])

    rows = {
        f"{row['rank']}. {row['title']}": {
            "AUROC (95% interval)": area(row),
            "p": "" if (p := row["p_against_leader"]) is None else "<0.001" if p < 0.001 else f"{p:.3f}",
            **{f"{group} AUROC": area(figures) for group, figures in row["groups"].items()},
            **{title: f"{row[figure]:.3f}" for figure, title in SHARES.items()},
        }
        for row in found["detectors"].values()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def is_level(row: Found) -> bool:
    return row["p_against_leader"] is None or row["p_against_leader"] >= LEVEL


def headline(found: Found) -> str:
    leader, *others = found["detectors"].values()
    level = sum(map(is_level, others))
    rest = f"{level} of the other {len(others)} cannot be told from it" if level else "it beats every other one"
    return f"{leader['title']} leads with AUROC {leader['auroc']:.3f}, and {rest}."


def footnotes(found: Found) -> list[str]:
    lines = [f"ID accuracy: {found['id_accuracy']:.1%}."] if found["id_accuracy"] is not None else []
    if found["verdicts"]:
        names = pd.Series(list(found["verdicts"])).groupby(list(found["verdicts"].values())).agg(", ".join)
        verdicts = "; ".join(f"{verdict_words(str(verdict))} for {listed}" for verdict, listed in names.items())
        lines.append(f"Figures are plain means over {len(found['verdicts'])} benchmarks: {verdicts}.")
    else:
        n_id, n_ood = found["counts"]["id_test"], found["counts"]["ood_test"]
        chance = n_ood / (n_id + n_ood)
        lines.append(
            f"{n_id:,} ID and {n_ood:,} OOD rows: chance is {1 - chance:.3f} for AUPR-in, {chance:.3f} for AUPR-out."
        )
    reasons: dict[str, list[str]] = {}
    for entry in found["not_run"].values():
        reasons.setdefault(entry["reason"], []).append(entry["title"])
    return [*lines, *found["notes"], *(f"Not run: {', '.join(titles)}. {why}" for why, titles in reasons.items()), KEY]


def summary(found: Found) -> str:
    verdict = f"{ICONS[found['verdict']]} {VERDICTS[found['verdict']].upper()}. {found['reason']}"
    opening = [wrap(line) for line in (found["about"], verdict, headline(found)) if line]
    return "\n".join([*opening, "", readable(found).to_string(), "", *map(wrap, footnotes(found))])


def csv(found: Found) -> str:
    table = numbers(found).assign(id_accuracy=found["id_accuracy"], leak_verdict=found["verdict"])
    return spreadsheet_csv(table.reset_index())


def latex(found: Found) -> str:
    """A table for the booktabs package."""

    def line(cells: Any) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    def escaped(words: str) -> str:
        return re.sub(r"\s+", " ", words).translate(str.maketrans(LATEX))

    table = readable(found)
    caption = f"Leak audit: {VERDICTS[found['verdict']].lower()}. " + " ".join(footnotes(found))
    body = [line(["Detector", *table.columns]), r"\midrule", *(line(row) for row in table.itertuples())]
    tabular = [
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    caption = escaped(re.sub("[✖✔?] ", "", caption))
    return "\n".join([r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}", *tabular, r"\end{table}", ""])


def board_frame(found: Found) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **{key: row[key] for key in ("title", "rank", "auroc", "low", "high")},
            "standing": "level with the leader" if is_level(row) else "behind it",
        }
        for row in found["detectors"].values()
    )


def ranks_frame(by_condition: Mapping[str, Found]) -> pd.DataFrame:
    """Each detector's rank under each condition. Those that lead under one are picked out."""
    table = pd.concat(
        board_frame(found).assign(condition=name, place=at) for at, (name, found) in enumerate(by_condition.items())
    )
    leaders = table.loc[table["rank"] == 1, "title"]
    return table.assign(leader=table["title"].where(table["title"].isin(leaders)), last=len(by_condition) - 1)


def ranks_summary(by_condition: Mapping[str, Found]) -> str:
    if not by_condition:
        return ranks_sentence(by_condition)
    ranks = {name: board_frame(found).set_index("title")["rank"] for name, found in by_condition.items()}
    table = pd.concat(ranks, axis=1).rename_axis(index=None, columns="Rank")
    return f"{table.to_string()}\n\n{wrap(ranks_sentence(by_condition))}"


def ranks_sentence(by_condition: Mapping[str, Found]) -> str:
    if not by_condition:
        return "No leaked fit row was found, so there is no other ranking to set beside this one."
    (first, before), *_, (last, after) = ((name.lower(), board_frame(found)) for name, found in by_condition.items())
    ranks = pd.concat([board.set_index("title")["rank"] for board in (before, after)], axis=1, join="inner")
    mover = ranks.diff(axis=1).iloc[:, 1].abs().idxmax()
    was, now = before["title"][0], after["title"][0]
    winner = f"{was} stays the winner" if was == now else f"the winner changes from {was} to {now}"
    start, end = ranks.loc[mover]
    moved = f"{mover} moves furthest, from number {start} to {end}" if start != end else "No rank moves"
    return f"From {first} to {last}, {winner}. {moved}."
