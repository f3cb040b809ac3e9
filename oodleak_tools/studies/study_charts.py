"""A study's settings as the charts draw them, and as Explore opens them."""

import altair as alt
import pandas as pd

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.sets.demos import demos, open_bundle
from oodleak_core.sets.setting import CONDITIONS, Setting
from oodleak_core.views.charts import BELOW, CONDITION_COLOURS, GUIDE, NO_DATA, SET_COLOURS, Chart, colour_scale, once
from oodleak_core.views.text import CONDITION_NAMES
from oodleak_tools.studies import findings
from oodleak_tools.studies.outcomes import Row
from oodleak_tools.studies.records import Record

_, EXCLUDED, CLEAN = CONDITION_COLOURS.values()
KIND_COLOURS = {
    **CONDITION_COLOURS,
    "Matched control": EXCLUDED,
    "Novel source": CLEAN,
    "Near images": EXCLUDED,
    "Far images": CLEAN,
    "Near text": SET_COLOURS["ID test"],
    "Far text": SET_COLOURS["OOD test"],
}


def plane_frame(record: Record, chosen: int) -> pd.DataFrame:
    rows = []
    for number, row in enumerate(findings.plotted(record)):
        rows.append(
            {
                "number": number,
                "held_out": row["ood"] if number == chosen else findings.title(row),
                "condition": CONDITION_NAMES.get(row["kind"], row["kind"].capitalize()),
                "verdict": findings.verdict(row),
                **{key: row[key] for key in ("decodability", "best_unsupervised")},
            }
        )
    table = pd.DataFrame(rows).assign(**vars(Rule()))
    return table.assign(chosen=table["number"] == chosen, same_class=table["number"] == chosen)


def kind_colours(plane: pd.DataFrame) -> tuple[tuple[str, str], ...]:
    return tuple((kind, KIND_COLOURS[kind]) for kind in plane["condition"].unique())


def in_explore(record: Record, row: Row) -> Setting | None:
    """The setting of the demo named after the row's data set, if that demo holds the very same model."""
    if row["dataset"] not in demos() or row["kind"] not in CONDITIONS or record["provenance"]["options"]:
        return None
    explorer = Explorer(open_bundle(demos()[row["dataset"]]))
    made = explorer.bundle.provenance
    in_demo = made | made.get("fine_tuning", {}) | {"model": made["model"].removeprefix("transformers:")}
    in_study = record["provenance"]["models"][row["model"]]
    same = all(in_study[key] == in_demo.get(key) for key in ("model", "size", "blocks", "epochs"))
    setting = Setting((row["ood"],), row["kind"], features="fine-tuned")
    return setting if same and explorer.can(setting) else None


def spectrum_frame(row: Row) -> pd.DataFrame:
    table = pd.DataFrame(row["spectrum"]).rename(columns={"id_test": "ID test", "ood_test": "OOD test"})
    return table.set_axis(range(1, len(table) + 1)).reset_index(names="direction").melt("direction", var_name="set")


def spectrum_sentence(row: Row) -> str:
    table = pd.DataFrame(row["spectrum"])
    ratios = table["ood_test"] / table["id_test"]
    return (
        f"Of {len(table)} directions, OOD rows have over 1.5 times the ID rows' mean square in {(ratios > 1.5).sum()}, "
        f"and less than theirs in {(ratios < 1).sum()}. Mahalanobis sums them all, for a ratio of "
        f"{table['ood_test'].sum() / table['id_test'].sum():.2f}. OracleLDA picks the direction that it needs."
    )


def spectrum() -> Chart:
    colours = {name: SET_COLOURS[name] for name in ("ID test", "OOD test")}
    base = alt.Chart(NO_DATA, height=300)
    lines = base.mark_line(point=True).encode(
        alt.X(
            "direction:Q",
            title="Direction of the whitened signature, most stretched first",
            scale=alt.Scale(nice=False, zero=False),
        ),
        alt.Y("value:Q", title="Mean square"),
        alt.Color("set:N", scale=colour_scale(colours), legend=BELOW),
    )
    return lines + once(base).mark_rule(strokeDash=[3, 3], color=GUIDE).encode(y=alt.datum(1))
