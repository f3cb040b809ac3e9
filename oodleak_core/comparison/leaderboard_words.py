"""What a comparison of detectors found, in sentences. They are made from its `to_dict()`, as the tables are."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from oodleak_core.support.wording import counted, listing, series
from oodleak_core.views import text

Found = Mapping[str, Any]
LEVEL = 0.05
VERDICTS = text.VERDICTS | {"not_audited": "Not audited"}
FPR_KEY = (
    "FPR@95 (a) is the share of ID flagged when 95% of OOD is caught, as in OpenOOD v1.5; (b) is the share of OOD "
    "accepted when 95% of ID is accepted, as in v1 and NINCO."
)


def state(found: Found) -> str:
    """The name of the verdict's icon and colour."""
    return "not_checked" if found["verdict"] == "not_audited" else found["verdict"]


def is_level(row: Found) -> bool:
    return row["p_against_leader"] is None or row["p_against_leader"] >= LEVEL


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def headline(found: Found) -> str:
    leader, *others = found["detectors"].values()
    over = f" over {len(found['runs'])} runs" if found.get("runs") else ""
    if not others:
        return f"{leader['title']} has AUROC {leader['auroc']:.3f}{over}."
    level = [row["title"] for row in others if is_level(row)]
    if not level:
        lead = "Its lead over every other detector is significant"
        if "auroc_sd" not in leader:
            lead += " for this one model"
    elif len(level) <= 3:
        lead = f"Its lead over {series(level)} is not significant"
    elif len(level) == len(others):
        lead = "None of its leads is significant"
    else:
        lead = f"Its lead is significant over {len(others) - len(level)} of the other {len(others)} detectors"
    return f"{leader['title']} leads with AUROC {leader['auroc']:.3f}{over}. {lead}."


def answers(found: Found) -> list[str]:
    """Whether the user's own detectors beat the baseline, which others do, and which of their own point backwards."""
    rows, own, lines = found["detectors"], found.get("own_detectors", []), []
    if baseline := found.get("baseline"):
        title = rows[baseline]["title"]
        gaps = {key: row["against_baseline"] for key, row in rows.items() if key != baseline}
        lines += [_against(rows[key]["title"], title, gaps[key]) for key in own if key != baseline]
        ahead = [rows[key]["title"] for key, gap in gaps.items() if key not in own and _is_ahead(gap)]
        if set(gaps) - set(own):
            lines.append(f"Built-in detectors that are significantly ahead of {title}: {listing(ahead) or 'none'}.")
    for row in (rows[key] for key in own if rows[key]["high"] < 0.5):
        lines.append(
            f"{row['title']} is below chance, and was not flipped. A higher score must mean more OOD: "
            f"negated, it would have AUROC {1 - row['auroc']:.3f}."
        )
    return lines


def _is_ahead(gap: Found) -> bool:
    return gap["gap"] > 0 and gap["p"] < LEVEL


def _against(title: str, baseline: str, gap: Found) -> str:
    if gap["p"] >= LEVEL:
        answer = f"{title} does not differ significantly from {baseline}"
    else:
        answer = f"{title} beats {baseline}" if gap["gap"] > 0 else f"{title} is behind {baseline}"
    p = "< 0.001" if gap["p"] < 0.001 else f"= {gap['p']:.3f}"
    figures = f"{gap['gap']:+.3f} AUROC (95% interval {gap['low']:+.3f} to {gap['high']:+.3f}), p {p}"
    return f"{answer}: {figures.replace('-', '−')}."


def method(found: Found) -> str:
    """What the figures are means of, and what p tests."""
    leader = next(iter(found["detectors"].values()))
    means = []
    if found.get("runs"):
        means.append(f"the mean ± standard deviation of {len(found['runs'])} runs")
    elif "auroc_sd" in leader:
        means.append(f"plain means over {len(found['verdicts'])} splits")
    if n_sets := len(found.get("ood_sets", leader["parts"])):
        means.append(f"averaged over {counted(n_sets, 'OOD set')}")
    test = "a paired t-test" if "auroc_sd" in leader else "DeLong's paired test"
    reference = found["detectors"][found["baseline"]]["title"] if found.get("baseline") else "the leader"
    opening = f"Figures are {', '.join(means)}. " if means else ""
    apart = ""
    if found.get("baseline") and 0 < len(found["own_detectors"]) < len(found["detectors"]):
        apart = " among the added detectors and among the built-in ones separately"
    return f"{opening}p is from {test} against {reference}, Holm-corrected{apart}."


def footnotes(found: Found) -> list[str]:
    lines = [] if found["id_accuracy"] is None else [f"ID accuracy: {found['id_accuracy']:.1%}."]
    by_verdict, by_reason = defaultdict(list), defaultdict(list)
    for name, verdict in found["verdicts"].items():
        by_verdict[verdict].append(name)
    lines += [f"{VERDICTS[verdict]}: {', '.join(names)}." for verdict, names in by_verdict.items()]
    if not found["verdicts"] and not found.get("ood_sets"):
        n_id, n_ood = found["counts"]["id_test"], found["counts"]["ood_test"]
        chance = n_ood / (n_id + n_ood)
        lines.append(
            f"{n_id:,} ID and {n_ood:,} OOD rows: chance is {1 - chance:.3f} for AUPR-in, {chance:.3f} for AUPR-out."
        )
    lines += [f"OOD in {name}: {', '.join(classes)}." for name, classes in found.get("held_out", {}).items()]
    for entry in found["not_run"].values():
        by_reason[entry["reason"]].append(entry["title"])
    not_run = [f"Not run: {', '.join(titles)}. {reason}" for reason, titles in by_reason.items()]
    return [*lines, *found["notes"], *not_run, f"{method(found)} {FPR_KEY}"]
