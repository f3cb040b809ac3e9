"""What a reviewer needs beside the verdict: what was not checked, how to repeat it, and a paragraph to quote."""

import platform
import shlex
from importlib.metadata import version

from oodleak_core.checks.excess import POWER
from oodleak_core.checks.finding import ERROR_BUDGET
from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.result import Result
from oodleak_core.sets.split import APPROXIMATE_NOTE
from oodleak_core.support.wording import listing

CLEARED = {
    "class_twins": "no OOD class with the name or the features of a fit class",
    "training_exposure": "no OOD class among the stated training classes",
}
UNCHECKED = {
    "class_twins": "whether an OOD class is also a labelled ID class",
    "training_exposure": "whether the model was trained on an OOD class",
}
ALWAYS_UNCHECKED = "what the backbone saw in pretraining"


def not_checked(result: Result) -> list[str]:
    lines = [
        f"{UNCHECKED[name].capitalize().replace('ood', 'OOD').replace(' id ', ' ID ')}. {finding.sentence}"
        for name, finding in result.checks.items()
        if finding.status == "not_checked"
    ]
    if smallest := _smallest_catch(result):
        lines.append(f"Leaks of under {smallest:,} fit rows, which are caught less than {POWER:.0%} of the time.")
    if not {"id_val", "ood_val"} & set(result.counts):
        lines.append("Validation sets: none was given.")
    return [
        *lines,
        f"{ALWAYS_UNCHECKED.capitalize()}: embeddings cannot show it.",
        "ID objects inside the OOD examples. For images, oodleak screen looks for those.",
    ]


def paragraph(result: Result) -> str:
    """For a paper or a rebuttal. It claims what the checks found, and names what they did not cover."""
    counts, checks = result.counts, result.checks
    sets = f" in {len(result.ood_sets)} sets ({listing(result.ood_sets)})" * bool(result.ood_sets)
    opening = (
        f"We audited the benchmark's embeddings with oodleak {version('oodleak')} (seed {result.seed}; "
        f"{counts['fit']:,} fit, {counts['id_test']:,} ID test and {counts['ood_test']:,} OOD test examples{sets})."
    )
    if result.verdict == "no_leak_found":
        cleared = [
            f"no excess of OOD-like examples in the fit set (tested at the {ERROR_BUDGET:.0%} level)",
            *(words for name, words in CLEARED.items() if checks[name].status == "not_found"),
        ]
        copies = len(checks["duplicates"].rows)
        cleared += [] if copies else ["no OOD example copied in the fit set"]
        body = (
            f"The audit found {', '.join(cleared[:-1])}{' and ' * (len(cleared) > 1)}{cleared[-1]}. "
            f"A leak of {_smallest_catch(result):,} fit examples would have been detected with {POWER:.0%} "
            "probability; a smaller one cannot be ruled out."
        )
        body += f" {copies:,} fit examples are copies of OOD examples, which is under 1% of those." * bool(copies)
        weak = any(note.startswith("Too few") for note in checks["fit_set"].notes)
        body += f" {APPROXIMATE_NOTE}" * result.origin.approximate
        body += " Some OOD classes were too small or too like ID data to be cleared one by one." * weak
    elif result.verdict == "leak":
        found = " ".join(checks[name].sentence for name in result.judgement.found)
        body = f"The audit found a leak. {found} Detector scores on this split do not measure OOD detection alone."
    else:
        body = f"The audit was inconclusive: it neither shows nor rules out a leak. {checks['fit_set'].sentence}"
    gaps = [words for name, words in UNCHECKED.items() if checks[name].status == "not_checked"] + [ALWAYS_UNCHECKED]
    return f"{opening} {body} It did not check {', '.join(gaps[:-1])}{' or ' * (len(gaps) > 1)}{gaps[-1]}."


def command(result: Result) -> str:
    """What repeats the audit, from the folder that holds its inputs."""
    rule = vars(result.rule) if result.rule != Rule() else {}
    if not result.origin.arguments:
        given = [f"{name}_labels=…" for name in result.labels] + [
            name + "=…" for name in result.counts if "val" in name
        ]
        given += ["trained_on=…"] * (result.checks["training_exposure"].status != "not_checked")
        options = [*given, f"seed={result.seed}", *[f"rule={result.rule}"] * bool(rule)]
        return f"oodleak_core.audit(fit, id_test, ood_test, {', '.join(options)})"
    options = [word for name, value in {**rule, "seed": result.seed}.items() for word in (f"--{name}", str(value))]
    return shlex.join(["oodleak", "audit", *result.origin.arguments, *options])


def versions(*more: str) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("oodleak", "numpy", "scipy", "scikit-learn", *more))
    return f"{packages}, Python {platform.python_version()}"


def _smallest_catch(result: Result) -> int | None:
    fit_set = result.checks["fit_set"]
    return fit_set.evidence["smallest_catch"] if fit_set.status == "not_found" else None
