"""What the names of a raw benchmark's parts and classes mean, beyond the words that feature files use."""

import re

from oodleak_core.readers.naming import ROLE_WORDS, ood_name, role_of, set_words, words_of

# Zhang et al. 2022 call their two OOD sets id-oos (in the domain, but out of scope) and ood-oos.
OUT_OF_SCOPE_SET = re.compile(r"\b(id|ood) oos\b")
OOD_CLASS = re.compile(r"(.* )?oo[ds]( .*)?|out ?of ?(scope|domain|distribution)|anomal(y|ies|ous)|outliers?")
# Each of these is an ordinary class in some data sets, so it means OOD only if the fit set lacks it.
OOD_CLASS_UNLESS_FITTED = {"-1", "unknown", "unk", "novel", "near", "far", "unseen", "abnormal", "defect", "defective"}
NORMAL_CLASSES = {"good", "normal", "ok"}


def role_named(title: str) -> str | None:
    words = " ".join(words_of(title))
    return role_of(OUT_OF_SCOPE_SET.sub("oos", words).split())


def has_role_word(title: str) -> bool:
    return not ROLE_WORDS.isdisjoint(words_of(title))


def other_words(title: str) -> frozenset[str]:
    """What a name says besides its role: `cifar10` for train_cifar10."""
    return frozenset(set_words(words_of(title))) - ROLE_WORDS


def is_only_role_words(title: str) -> bool:
    return has_role_word(title) and not other_words(title)


def ood_set_name(title: str) -> str:
    if published := OUT_OF_SCOPE_SET.search(" ".join(words_of(title))):
        return f"{published[1]}-oos"
    return ood_name(set_words(words_of(title)))


def means_ood(label: str) -> bool:
    return OOD_CLASS.fullmatch(" ".join(words_of(label))) is not None


def may_mean_ood(label: str) -> bool:
    return label.casefold() in OOD_CLASS_UNLESS_FITTED


def means_normal(label: str) -> bool:
    """`good`, or `bottle/good` where several products share a root."""
    return label.rpartition("/")[2].casefold() in NORMAL_CLASSES
