"""The functions that a program calls: audit, audit_files, audit_model and repair."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.pipeline import audit_split
from oodleak_core.readers.files import read_split
from oodleak_core.readers.from_arrays import split_from
from oodleak_core.repairs import Repair, repair_split
from oodleak_core.sets.split import Split, Treatment
from oodleak_core.support.terminal import showing_progress
from oodleak_core.views.audit import Audit


def audit(
    fit: Any,
    id_test: Any = None,
    ood_test: Any = None,
    *,
    seed: int = 0,
    rule: Rule = Rule(),
    progress: bool = True,
    **known: Any,
) -> Audit:
    """Say whether an OOD benchmark leaks. Bad input raises InputError.

    Give three sets, one frame with a split column, or one Split. Each set is a 2-D array, tensor or frame with one row
    an example. For several OOD sets, give `ood_test` and what goes with it as dicts.
    What else is `known` goes in these keywords:

        fit_labels, id_test_labels, ood_test_labels   names or numbers, one a row
        fit_ids, id_test_ids, ood_test_ids            what to call each row
        fit_groups, id_test_groups, ood_test_groups   the patient, video or author that each row comes from
        fit_logits, id_test_logits, ood_test_logits   the model's logits, which show what it was trained on
        fit_is_ood, id_test_is_ood                    rows that your own data marks as OOD
        id_val, ood_val                               validation sets
        scores                                        your detectors: {name: (ID test scores, OOD test scores)}
        trained_on                                    the classes that the model trained on, or a file of them
        head_weight, head_bias                        the model's last linear layer
        treat_as                                      "embeddings" or "table", if the features should not decide
        roles                                         what a frame's columns are, as in {"age": "features"}

    A higher score means more OOD. `rule` holds the fingerprint's thresholds, which do not affect the verdict.
    A long audit shows its `progress` on standard error.
    """
    with showing_progress(progress):
        return audit_split(split_from(fit, id_test, ood_test, **known), seed, rule)


def audit_files(
    *paths: str | Path,
    roles: Mapping[str, str] | None = None,
    trained_on: Iterable[Any] | Path | None = None,
    treat_as: Treatment | None = None,
    seed: int = 0,
    rule: Rule = Rule(),
    progress: bool = True,
) -> Audit:
    """Audit the split in some files or folders. `roles` answers questions, as in {"svhn": "ood_test"}."""
    with showing_progress(progress):
        return audit_split(read_split(*paths, roles=roles, trained_on=trained_on, treat_as=treat_as), seed, rule)


def audit_model(
    model: Any,
    fit_loader: Any,
    id_loader: Any,
    ood_loader: Any,
    *,
    layer: Any = None,
    seed: int = 0,
    rule: Rule = Rule(),
    progress: bool = True,
    **known: Any,
) -> Audit:
    """Audit a torch classifier on its data loaders or data sets. For several OOD sets, give a dict of loaders.

    The features are the input of the layer that makes the logits, or else the output of `layer`, a module or its name.
    Each data set is read whole and in its own order, however its loader shuffles. The model is left as it was.
    What else is `known` goes in `audit`'s keywords, with rows in the data set's order.
    """
    from oodleak_core.readers.from_model import opened  # torch takes a second or two to import

    with showing_progress(progress):
        with opened(model, fit_loader, id_loader, ood_loader, layer, seed) as session:
            split, _ = session.read({}, known)
        return audit_split(split, seed, rule)


def repair(
    split: Split | Audit,
    before: Audit | None = None,
    seed: int = 0,
    *,
    leaked: Iterable[int] = (),
    fine: Iterable[int] = (),
) -> Repair:
    """Take the leaked rows out of the fit set of a split, or of a result's. `before` saves auditing it again.

    `leaked` and `fine` are fit rows, from 0, that you have judged yourself. They go or stay whatever the checks say.
    """
    if isinstance(split, Audit):
        return repair_split(split.get_split(), split, list(leaked), list(fine))
    return repair_split(split, audit_split(split, seed) if before is None else before, list(leaked), list(fine))
