"""A comparison of detectors as tables and files, from its `to_dict()`, so that a stored one looks the same."""

import re
from collections.abc import Mapping

import pandas as pd

from oodleak_core.comparison import leaderboard_words as words
from oodleak_core.comparison.leaderboard_words import Found, headline, is_level
from oodleak_core.support.wording import with_interval
from oodleak_core.views.text import ICONS, spreadsheet_csv, wrap

SHARES = {
    "id_flagged_at_95_ood_caught": "FPR@95 (a)",
    "ood_accepted_at_95_id_accepted": "FPR@95 (b)",
    "aupr_in": "AUPR-in",
    "aupr_out": "AUPR-out",
}


def numbers(found: Found) -> pd.DataFrame:
    rows = {}
    for name, row in found["detectors"].items():
        rows[name] = {key: value for key, value in row.items() if not isinstance(value, Mapping)}
        parts = {
            "baseline": row.get("against_baseline", {}),
            **row["groups"],
            **row.get("ood_sets", {}),
            **row["parts"],
        }
        for part, figures in parts.items():
            rows[name] |= {f"{part} {figure}": value for figure, value in figures.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("detector")


def readable(found: Found, for_paper: bool = False) -> pd.DataFrame:
    """The leaderboard's cells as text. A paper's are narrower, and in percent."""
    scale, form, plus_minus = (100, ".1f", "±") if for_paper else (1, ".3f", " ± ")
    has_runs = bool(found.get("runs"))

    def figure(figures: Found, name: str) -> str:
        mean = f"{scale * figures[name]:{form}}"
        return f"{mean}{plus_minus}{scale * figures[name + '_sd']:{form}}" if has_runs else mean

    def area(figures: Found, is_brief: bool = False) -> str:
        if has_runs or is_brief:
            return figure(figures, "auroc")
        return with_interval(scale * figures["auroc"], scale * figures["low"], scale * figures["high"], form)

    def test(row: Found) -> dict[str, str]:
        if not found.get("baseline"):
            return {"p": words.p_value(row["p_against_leader"])}
        if "against_baseline" not in row:
            return {"Gain": "", "p": ""}
        gap = row["against_baseline"]
        return {"Gain": f"{scale * gap['gap']:+{form}}".replace("-", "−"), "p": words.p_value(gap["p"])}

    rows = {
        f"{row['rank']}. {row['title']}": {
            "AUROC" if has_runs else "AUROC (95% interval)": area(row),
            **test(row),
            **{f"{group} AUROC": area(figures, for_paper) for group, figures in row["groups"].items()},
            **{title: figure(row, name) for name, title in SHARES.items()},
        }
        for row in found["detectors"].values()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def summary(found: Found) -> str:
    verdict = f"{ICONS[words.state(found)]} {words.VERDICTS[found['verdict']].upper()}. {found['reason']}"
    opening = [wrap(line) for line in (found["about"], verdict, headline(found), *words.answers(found)) if line]
    return "\n".join([*opening, "", readable(found).to_string(), "", *map(wrap, words.footnotes(found))])


def csv(found: Found) -> str:
    table = numbers(found).assign(id_accuracy=found["id_accuracy"], leak_verdict=found["verdict"])
    return spreadsheet_csv(table.reset_index())


def markdown(found: Found) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|$~&]", r"\\\g<0>", " ".join(cell.split()))

    table = readable(found).rename_axis("Detector").reset_index().map(escaped)
    verdict = f"**{words.VERDICTS[found['verdict']]}.** {escaped(found['reason'])}"
    opening = map(escaped, (headline(found), *words.answers(found)))
    grid = table.to_markdown(index=False, disable_numparse=True)
    return "\n\n".join([verdict, *opening, grid, *map(escaped, words.footnotes(found))]) + "\n"


def latex(found: Found) -> str:
    from oodleak_core.comparison.latex import latex_table

    table = readable(found, for_paper=True)
    if found["groups"]:  # a line has no room for both the groups and these
        table = table.drop(columns=["AUPR-in", "AUPR-out"])
    table.insert(0, "Detector", [row["title"] for row in found["detectors"].values()])
    caption = ["OOD detection, in percent.", words.method(found), words.FPR_KEY]
    if found.get("has_stand_in_head"):
        caption.append("The logits are those of a linear head fitted to the features.")
    return latex_table(table, " ".join([*caption, f"Leak audit: {words.VERDICTS[found['verdict']].lower()}."]))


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
    first, *_, last = by_condition
    before, after = (board_frame(by_condition[name]).set_index("title")["rank"] for name in (first, last))
    mover = (after.reindex(before.index) - before).abs().idxmax()
    was, now = before.index[0], after.index[0]
    winner = f"{was} stays the winner" if was == now else f"the winner changes from {was} to {now}"
    start, end = before[mover], after[mover]
    moved = f"{mover} moves furthest, from number {start} to {end}" if start != end else "No rank moves"
    return f"From {first.lower()} to {last.lower()}, {winner}. {moved}."
