"""What a reviewer needs beside the verdict: what was not checked, how to repeat it, and a paragraph to quote."""

import platform
import shlex
from importlib.metadata import version

from oodleak_core.checks.registry import all_checks
from oodleak_core.checks.thresholds import POWER
from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.result import Result
from oodleak_core.sets import ledger
from oodleak_core.sets.split import REQUIRED
from oodleak_core.support.wording import as_sentence, listing, series

ALWAYS_UNCHECKED = "what the backbone saw in pretraining"


def not_checked(result: Result) -> list[str]:
    lines = [
        f"{as_sentence(all_checks()[name].question)} {finding.sentence}"
        for name, finding in result.checks.items()
        if finding.status == "not_checked"
    ]
    if smallest := result.judgement.smallest_catch:
        lines.append(f"Leaks of under {smallest:,} fit rows, which are caught less than {POWER:.0%} of the time.")
    lines += [as_sentence(gap) for finding in result.checks.values() for gap in finding.blind_spots]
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
    sets = f" in {len(result.ood_sets)} sets ({listing(result.ood_sets)})" if result.ood_sets else ""
    sentences = [
        f"We audited the benchmark's embeddings with oodleak {version('oodleak')} (seed {result.seed}; "
        f"{counts['fit']:,} fit, {counts['id_test']:,} ID test and {counts['ood_test']:,} OOD test examples{sets})."
    ]
    if result.verdict == "leak":
        sentences.append("The audit found a leak.")
        sentences += [checks[name].sentence for name in result.judgement.found]
        sentences.append("Detector scores on this split do not measure OOD detection alone.")
    elif result.verdict == "inconclusive":
        sentences.append("The audit was inconclusive: it neither shows nor rules out a leak.")
        sentences += [checks[name].sentence for name in result.judgement.unsure]
    else:
        sentences += _clearing(result)
    gaps = [all_checks()[name].question for name, finding in checks.items() if finding.status == "not_checked"]
    if result.origin.inputs:
        sentences.append(ledger.as_sentence(result.origin.inputs))
    return " ".join([*sentences, f"It did not check {series([*gaps, ALWAYS_UNCHECKED], 'or')}."])


def _clearing(result: Result) -> list[str]:
    cleared = [
        all_checks()[name].all_clear
        for name, finding in result.checks.items()
        if finding.status == "not_found" and not finding.caveats
    ]
    return [
        f"The audit found {series(cleared, 'and')}.",
        f"A leak of {result.judgement.smallest_catch:,} examples into the fit set alone would have been "
        f"detected with {POWER:.0%} probability; a smaller one cannot be ruled out.",
        *(f"It may also miss {gap}." for finding in result.checks.values() for gap in finding.blind_spots),
        *(caveat for finding in result.checks.values() for caveat in finding.caveats),
    ]


def inputs_html(result: Result) -> str:
    return ledger.as_html(result.origin.inputs)


def command(result: Result) -> str:
    """What repeats the audit, from the folder that holds its inputs."""
    has_own_rule = result.rule != Rule()
    if result.origin.arguments:
        chosen = {**(vars(result.rule) if has_own_rule else {}), "seed": result.seed}
        options = [word for name, value in chosen.items() for word in (f"--{name}", str(value))]
        return shlex.join(["oodleak", "audit", *result.origin.arguments, *options])
    options = [f"{role}_labels=…" for role, rows in result.sets.items() if rows.labels is not None]
    options += [f"{role}=…" for role in result.sets if role not in REQUIRED]
    if result.checks["training_exposure"].status != "not_checked":
        options.append("trained_on=…")
    options.append(f"seed={result.seed}")
    if has_own_rule:
        options.append(f"rule={result.rule}")
    return f"oodleak_core.audit(fit, id_test, ood_test, {', '.join(options)})"


def versions(*more: str) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("oodleak", "numpy", "scipy", "scikit-learn", *more))
    return f"{packages}, Python {platform.python_version()}"
