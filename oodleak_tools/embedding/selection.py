"""Which of a source's examples are embedded, and the ledger that accounts for all of them."""

import shlex

import pandas as pd

from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.ledger import Entry, Ledger
from oodleak_core.sets.sampling import TEST_SHARE, place_in_class, sample_by_class
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing
from oodleak_tools.embedding.job import Job
from oodleak_tools.sources.layout import Example, Source
from oodleak_tools.sources.parts import assign_roles
from oodleak_tools.sources.source import UNREADABLE

BLANK, UNLABELLED, UNREAD = "it is blank", "it has no label", "it cannot be read"
DRAWN = "the source has no test part, so a seeded third of each class is one"
EXAMPLES_TRIED = 9  # of each place, before any work is done


def select_rows(source: Source, job: Job) -> pd.DataFrame:
    """All the source's rows, as `assign_roles` gives them, less the roles of those that will not be embedded."""
    rows = assign_roles(source)
    if source.is_text:
        is_blank = pd.Series([not str(source.load(row)).strip() for row in rows.index], rows.index)
        for _, members in rows.groupby(["place", "role"]):
            _refuse_if_most(rows, members, members.loc[is_blank, "name"].tolist(), len(members), "are blank")
        leave_out(rows, is_blank, BLANK)
    if not has_split(rows):  # a bundle has no place for these
        leave_out(rows, rows["role"] == "id_val", "a bundle holds a train and a test part; --fit or --id-test adds it")
        if len(fit_classes(rows)) < 2:
            raise InputError(
                "The source has no OOD part, and not two classes to hold out. Give one folder a class or a label "
                f"column (--label-column), or name the OOD part or class with --ood. It has {listing(source.places)}."
            )
        leave_out(rows, rows["label"].isna(), UNLABELLED)

    shuffled = rows[rows["role"].notna()].sample(frac=1, random_state=job.seed)
    if not (shuffled["role"] == "id_test").any():
        # A row that is marked OOD stays in the fit set: drawing it out would hide a leak.
        pool = shuffled[(shuffled["role"] == "fit") & ~shuffled["is_ood"]]
        rows.loc[pool.index[place_in_class(pool) < TEST_SHARE], ["role", "reason"]] = ["id_test", DRAWN]
    for (role, _), members in rows.loc[shuffled.index].groupby(["role", "set"]):
        most, option = (job.train_rows, "--train-rows") if role == "fit" else (job.test_rows, "--test-rows")
        unsampled = members.index.difference(sample_by_class(members, most).index)
        leave_out(rows, rows.index.to_series().isin(unsampled), f"not in the sample of {option} {most}")
    check_sizes(rows)
    return rows


def leave_out(rows: pd.DataFrame, which: pd.Series, reason: str) -> None:
    rows.loc[which & rows["role"].notna(), ["role", "reason"]] = [None, reason]


def has_split(rows: pd.DataFrame) -> bool:
    return bool((rows["role"] == "ood_test").any())


def fit_classes(rows: pd.DataFrame) -> tuple[str, ...]:
    return tuple(sorted(rows.loc[rows["role"] == "fit", "label"].dropna().unique()))


def in_set_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that are used, set by set."""
    return pd.concat([rows[rows["role"] == role].sort_values("set", kind="stable") for role in SET_NAMES])


def check_sizes(rows: pd.DataFrame) -> None:
    """Refuse now what the audit would refuse after hours of embedding."""
    for role in ("fit", "id_test"):
        if not (rows["role"] == role).any():
            raise InputError(f"The source has no usable example for the {SET_NAMES[role]} set.")
    if not has_split(rows):
        return
    named_sets = rows["set"].where(rows["role"] == "ood_test", "")
    for _, members in rows.groupby(["role", named_sets]):
        if len(members) < MIN_ROWS:
            role, place = members["role"].iloc[0], _name_of(rows, members)
            raise InputError(
                f"The {SET_NAMES[role]} set gets only {len(members)} of the {MIN_ROWS} examples that an audit needs "
                f"from {place}. Add examples, or leave it out with --ignore {shlex.quote(place)}."
            )


def first_example(source: Source, rows: pd.DataFrame) -> Example:
    """One that can be read. A few of every place are tried, so that a set of unreadable files is refused at once."""
    readable = None
    for _, members in rows.groupby(["place", "role"]):
        tried, failed = members.index[:: max(1, len(members) // EXAMPLES_TRIED)], []
        for row in tried:
            try:
                readable = source.load(row)
            except UNREADABLE as error:
                failed.append(f"{members.at[row, 'name']} ({type(error).__name__})")
        _refuse_if_most(rows, members, failed, len(tried), "cannot be read")
    assert readable is not None
    return readable


def _refuse_if_most(rows: pd.DataFrame, members: pd.DataFrame, failed: list[str], tried: int, fault: str) -> None:
    """A few bad examples are skipped and named. Skipping most of a set could hide its leak."""
    if 2 * len(failed) > tried:
        name = _name_of(rows, members)
        raise InputError(
            f"Most examples of {name} {fault}, such as {listing(failed, 3)}. "
            f"Mend them, or leave them all out with --ignore {shlex.quote(name)}."
        )


def _name_of(rows: pd.DataFrame, members: pd.DataFrame) -> str:
    """What an option calls these rows: their place, or their class if they are the OOD rows of a test part."""
    place, label, role = members.iloc[0][["place", "label", "role"]]
    is_shared = role in OOD_ROLES and (rows.loc[rows["place"] == place, "role"].dropna() != role).any()
    return f"{place}/{label}" if is_shared and isinstance(label, str) else str(place)


def skipped_examples(rows: pd.DataFrame) -> dict[str, str]:
    """The examples that were left out one by one, and why."""
    skipped = rows[rows["reason"].isin([BLANK, UNLABELLED]) | rows["reason"].str.startswith(UNREAD)]
    return dict(zip(skipped["name"], skipped["reason"], strict=True))


def ledger(source: Source, rows: pd.DataFrame) -> Ledger:
    entries, skipped, fitted = [], skipped_examples(rows), set(fit_classes(rows))
    for (place, role, reason), members in rows.fillna({"role": ""}).groupby(["place", "role", "reason"], sort=False):
        notes = [source.places[str(place)].note if role else "", str(reason)]
        classes = sorted(members["label"].dropna().unique())
        if members["name"].iloc[0] in skipped and not role:
            notes = [f"{reason}: {listing(members['name'], 5)}"]
        elif role in OOD_ROLES and classes:
            notes.append(f"labelled {listing(classes, 5)}")
        elif role == "fit" and members["is_ood"].any():
            notes.append(f"{members['is_ood'].sum():,} of them are marked as OOD")
        elif role == "id_test" and fitted and (unseen := [name for name in classes if name not in fitted]):
            notes.append(f"the fit set lacks {listing(unseen, 5)}; --ood CLASS makes a class OOD")
        if role in ("fit", "id_test") and classes and (unlabelled := members["label"].isna().sum()):
            notes.append(f"{unlabelled:,} of them have no label")
        used_as = SET_NAMES[role] if role else None  # type: ignore[index]
        entries.append(Entry(str(place), used_as, "; ".join(filter(None, notes)), len(members)))
    ignored = [Entry(name, None, "--ignore") for name in source.unread]
    return (
        *sorted(entries, key=lambda entry: [*SET_NAMES.values(), None].index(entry.role)),
        *source.left_out,
        *ignored,
    )
