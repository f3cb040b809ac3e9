"""What people's names for files, arrays and splits mean: `X_train`, `ood-SVHN`, `test/labels.npy`."""

import re
import unicodedata
from collections.abc import Iterable

Words = tuple[str, ...]
# What an array or a column can hold, and what the ledger calls that.
KINDS = {
    "features": "features",
    "labels": "labels",
    "logits": "logits",
    "ids": "ids",
    "groups": "groups",
    "scores": "scores (higher is OOD)",
    "conf": "confidences (higher is ID)",
    "is_ood": "OOD marks",
    "split": "each row's set",
    "sets": "data set names",
    "pixel_hashes": "pixel hashes",
    "source_files": "source files",
    "source_rows": "source rows",
}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FIT = _set("fit train training")
VALIDATION = _set("val valid validation dev")
TEST = _set("test testing")
ID = _set("id in ind iid indist inlier inliers known")
OOD = _set("ood out outlier outliers near far novel unknown anomaly anomalies oos")
EITHER = _set("held hold sample")  # a held-out or out-of-sample set may be ID or OOD
ROLE_WORDS = FIT | VALIDATION | TEST | ID | OOD
FILLERS = _set("set list all")
# For a flat array, the first field with a word in the name wins: `pred_labels` is not the labels, and `class_ids` is.
FIELDS = {
    "other": _set("pred preds prediction predictions predicted prob probs probabilities softmax"),
    "conf": _set("conf confs confidence"),
    "scores": _set("score scores"),
    "logits": _set("logit logits"),
    "labels": _set("label labels y target targets class classes gt"),
    "ids": _set("ids idx index indices path paths name names filename filenames files uid uids"),
    "sets": _set("sets"),
    "features": _set("x z feat feats feature features emb embs embed embeds embedding embeddings vectors data"),
}
GROUPS = _set("group patient video author subject speaker participant writer")
FIELD_WORDS = frozenset().union(*FIELDS.values())
_KNOWN = ROLE_WORDS | FIELD_WORDS | FILLERS
_GLUED = re.compile("(ood)(.+)|({0})({0}|\\d+)".format("|".join(sorted(_KNOWN))))
_SHARD = re.compile(r"\b((shard|part|chunk|batch|rank) ?\d+( of \d+)?|\d+ of \d+)\b")  # not train_0: it may be a seed
_TRAINED = r"(train|training|trained ?(on)?|pretrain\w*|fit|known|seen|id)"
_TRAINING_CLASSES = re.compile(
    rf"(.* )?(trained ?on|{_TRAINED} (classes|categories|class ?(names|list))|classes {_TRAINED})( list)?"
)


def column_key(name: object) -> str:
    """Spell a column or set name one way: `ID Test` and `id-test` are `id_test`."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def words_of(name: object) -> Words:
    found: list[str] = []
    for word in re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", str(name)).casefold()):
        glued = None if word in _KNOWN else _GLUED.fullmatch(word)
        found += filter(None, glued.groups()) if glued else [word]
    return tuple(found)


def file_words(name: str) -> Words:
    """The words of a file's folders and name, without its suffixes."""
    return words_of(re.sub(r"\.[a-z]\w*(\.gz)?$|\.(zip|xlsx?|json)(?=/)", "", name, flags=re.IGNORECASE))


def set_words(words: Words) -> Words:
    """The words that say which set is meant."""
    return tuple(word for word in words if word not in FIELD_WORDS | FILLERS)


def fields_of(words: Words) -> list[str]:
    return [field for field, known in FIELDS.items() if known.intersection(words)]


def role_of(words: Iterable[str]) -> str | None:
    """The key of SET_NAMES that a name speaks of, or None if it could be several."""
    has = set(words).intersection
    if has(OOD) and has(FIT | ID | EITHER):
        return None
    if has(OOD):
        return "ood_val" if has(VALIDATION) else "ood_test"
    if has(FIT):
        return None if has(TEST) else "fit"
    if has(VALIDATION):
        return "id_val"
    return "id_test" if has(TEST | ID) else None


def names_training_classes(words: Words) -> bool:
    """As `trained_on`, `train_classes` and `cifar_known_class_names` do."""
    is_denied = not (OOD | EITHER | {"not", "non", "never"}).isdisjoint(words)
    return not is_denied and _TRAINING_CLASSES.fullmatch(" ".join(words)) is not None


def whole_of(words: Words) -> Words:
    """The name of the set that this is a shard of, or else its own."""
    return tuple(_SHARD.sub("", " ".join(words)).split())


def ood_name(words: Words) -> str:
    """What to call an OOD set: `ood_test_svhn` is svhn."""
    name = " ".join(word for word in whole_of(words) if word != "ood" and word not in TEST)
    return f"ood {name}".strip() if not name or name.isdecimal() else name
