"""The verdict's reason. Its first sentence names the check that decided, and the class."""

import re

from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import all_checks
from oodleak_core.checks.thresholds import POWER
from oodleak_core.checks.verdict import Judgement
from oodleak_core.support.wording import series

MOST_NAMED = 3


def headline(judgement: Judgement, ood_classes: list[str]) -> str:
    if judgement.verdict == "no_leak_found":
        of = f" of the class {ood_classes[0]}" if len(ood_classes) == 1 else ""
        return (
            f"No check finds a leak{of}, and a leak of {judgement.smallest_catch:,} rows into the fit set alone would "
            f"be caught {POWER:.0%} of the time.{_not_covered(judgement)}"
        )
    name = (judgement.found or judgement.unsure)[0]
    if not judgement.found and "preprocessing" in judgement.unsure:  # it is the likely cause of the other doubts
        name = "preprocessing"
    finding, classes = judgement.checks[name], _classes(judgement.checks[name], ood_classes)
    if judgement.found:
        return f"The {in_words(name)} check finds a leak{f' of {classes}' if classes else ''}. {finding.sentence}"
    return f"The {in_words(name)} check cannot clear {classes or 'this split'}. {finding.sentence}"


def in_words(check: str) -> str:
    return re.sub(r"\b(id|ood)\b", lambda word: word[0].upper(), check.replace("_", "-"))


def _classes(finding: Finding, ood_classes: list[str]) -> str:
    names = [name for name in ood_classes if finding.class_statuses.get(name) == finding.status]
    if len(ood_classes) == 1 or len(names) == 1:
        return f"the class {(names or ood_classes)[0]}"
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1:,} more"]
    return f"the classes {series(names)}" if names else ""


def _not_covered(judgement: Judgement) -> str:
    gaps = [gap for finding in judgement.checks.values() for gap in finding.blind_spots]
    unchecked = [all_checks()[name].question for name, each in judgement.checks.items() if each.status == "not_checked"]
    sentences = [f" It may miss {series(gaps, 'or')}."] if gaps else []
    if unchecked:
        sentences.append(f" It could not check {series(unchecked, 'or')}.")
    return "".join(sentences)
