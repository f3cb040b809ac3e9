"""Which set each example of a source is in. Names decide, or the user does; nothing is guessed."""

import shlex
from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from oodleak_core.readers.questions import IGNORED, OPTIONS
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing, series
from oodleak_tools.sources import names
from oodleak_tools.sources.layout import Place, Source, names_path

WHEN_MARKED = {"id_test": "ood_test", "id_val": "ood_val"}
Roles = dict[str, str | None]  # by place; None where the user must say


def assign_roles(source: Source) -> pd.DataFrame:
    """The source's rows with a `role`, the OOD `set` and, if they are left out, no role but a `reason`.

    `is_ood` marks the rows that are OOD by the source's word or the user's. Those in the fit set stay there.
    """
    by_place, by_class = _resolve(source)
    roles = _roles_of_places(source.places, by_place)
    _ask(source, roles, by_place)
    rows = source.rows.assign(role=source.rows["place"].map(roles).astype(object), reason="")
    is_one_set = set(roles.values()) <= {"fit", IGNORED}
    if not is_one_set:
        rows = _without_hidden_test(rows, by_place)
        rows["is_ood"] |= _in_ood_class(rows)
    rows = _with_chosen_classes(rows, by_class)
    is_test = rows["role"].isin(WHEN_MARKED) & rows["is_ood"]
    rows.loc[is_test, "role"] = rows["role"].map(WHEN_MARKED)
    if is_one_set and not _has_fit_part(source, roles, by_place):  # then its OOD rows were never in a fit set
        rows.loc[rows["is_ood"] & (rows["role"] == "fit"), "role"] = "ood_test"
    rows.loc[rows["role"] == IGNORED, ["role", "reason"]] = [None, "--ignore"]
    for test, validation in (("id_test", "id_val"), ("ood_test", "ood_val")):
        if not (rows["role"] == test).any():
            rows.loc[rows["role"] == validation, ["role", "reason"]] = [test, "there is no other"]
    _check_sets(rows, source.reading.roles)
    set_names = {name: names.ood_set_name(place.title) for name, place in source.places.items()}
    return rows.assign(set=rows["place"].map(set_names).where(rows["role"].isin(OOD_ROLES), ""))


def _resolve(source: Source) -> tuple[dict[str, str], list[tuple[pd.Series, str, bool]]]:
    """What the options name: places with their roles, and classes as (rows, role, whether in one named place)."""
    rows, by_class = source.rows, []
    by_place: dict[str, str] = {}
    unused = [*source.unread, *(entry.source for entry in source.left_out)]
    for pattern, role in sorted(source.reading.roles.items(), key=lambda option: option[0].count("/")):
        known = [*source.places, *unused] if role == IGNORED else list(source.places)
        if places := _matching(pattern, known):
            by_place |= dict.fromkeys(places, role)
            continue
        if unread := _matching(pattern, source.unread):
            raise InputError(source.unread[unread[0]])
        paths = rows["place"] + "/" + rows["label"].fillna("")
        if role in ("ood_test", "id_test", IGNORED) and (found := _matching(pattern, rows["label"].dropna().unique())):
            by_class.append((rows["label"].isin(found), role, False))
        elif found := _matching(pattern, paths.unique()):
            by_class.append((paths.isin(found), role, True))
        else:
            raise InputError(
                f"{OPTIONS[role]} {pattern} names no part and no class of the source. It has {listing(source.places)}."
            )
    return by_place, by_class


def _matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """`test` is the folder `test` if there is one, and otherwise each of `cup/test` and `plate/test`."""
    paths = list(paths)
    from_the_top = [path for path in paths if names_path(pattern, path)]
    return from_the_top or [path for path in paths if names_path(pattern, path, anywhere=True)]


def _roles_of_places(places: Mapping[str, Place], chosen: Mapping[str, str]) -> Roles:
    roles: Roles = {name: chosen.get(name) or names.role_named(place.title) for name, place in places.items()}
    free = {name: place for name, place in places.items() if name not in chosen}
    is_alone = len({place.whole for place in free.values()}) == 1 and set(chosen.values()) <= {IGNORED}
    has_parts = any(place.is_part or names.has_role_word(place.title) for place in free.values())
    if is_alone or (not has_parts and set(chosen.values()) <= {IGNORED, *OOD_ROLES}):
        return roles | dict.fromkeys(free, "fit")

    return roles | dict.fromkeys(_doubtful(places, roles, free))


def _doubtful(places: Mapping[str, Place], roles: Roles, free: Collection[str]) -> set[str]:
    """The free places whose name claims an ID role to which another has a better claim, or as good a one.

    A benchmark's own parts are named alike: train_toy goes with test_toy, and neither with test_toy_noisy.
    """
    words = {name: names.other_words(place.whole) for name, place in places.items()}
    fitted = [name for name in places if roles[name] == "fit"]
    tested = [name for name in places if roles[name] in WHEN_MARKED]
    shared = {words[name] for name in fitted} & {words[name] for name in tested}
    doubtful = {name for name in tested if shared and words[name] not in shared}
    for role in ("fit", *WHEN_MARKED):
        rivals = [name for name in places if roles[name] == role]
        if len({places[name].whole for name in rivals}) > 1:
            named_alike = {places[name].whole for name in rivals if name in free and words[name] in shared}
            doubtful |= {name for name in rivals if {places[name].whole} != named_alike}
    return doubtful.intersection(free)


def _has_fit_part(source: Source, roles: Roles, chosen: Mapping[str, str]) -> bool:
    fitted = [name for name, role in roles.items() if role == "fit"]
    return any(name in chosen or names.role_named(source.places[name].title) == "fit" for name in fitted)


def _ask(source: Source, roles: Roles, chosen: Mapping[str, str]) -> None:
    if unread := [name for name in source.unread if name not in chosen]:
        causes = " ".join(source.unread[name] for name in unread[:3])
        raise InputError(
            f"{causes} What is not read could hide a leak. To leave it out, add {_options(IGNORED, unread)}."
        )
    if not (unsure := [name for name, role in roles.items() if role is None]):
        return
    example = shlex.quote(unsure[-1])
    question = f"Which set is {unsure[0]}?" if len(unsure) == 1 else f"Which sets are {listing(unsure)}?"
    if "fit" not in roles.values():
        likely = [name for name in unsure if names.role_named(source.places[name].title) == "fit"] or unsure
        answer = f"One must be the fit set, as with --fit {shlex.quote(likely[0])}."
    else:
        answer = (
            f"If the benchmark does not use {'it' if len(unsure) == 1 else 'them'}, add {_options(IGNORED, unsure)}."
        )
    options = series(list(OPTIONS.values()), "or")
    raise InputError(f"{question} {answer} Give each its role with {options}, as in --ood {example}.")


def _options(role: str, places: Iterable[str]) -> str:
    return " ".join(f"{OPTIONS[role]} {shlex.quote(place)}" for place in places)


def _without_hidden_test(rows: pd.DataFrame, chosen: Mapping[str, str]) -> pd.DataFrame:
    """Hugging Face hides a test part's labels as −1, which in OpenOOD's files would mean OOD."""
    is_test, fitted = rows["role"] == "id_test", set(rows.loc[rows["role"] == "fit", "label"].dropna())
    labels = set(rows.loc[is_test, "label"].dropna())
    if not is_test.any() or rows.loc[is_test, "is_ood"].any() or labels - {"-1"} or not fitted or "-1" in fitted:
        return rows
    places = rows.loc[is_test, "place"].unique()
    has_ood = rows["role"].isin(OOD_ROLES).any() or rows["is_ood"].any() or _in_ood_class(rows)[~is_test].any()
    if has_ood and labels and any(place not in chosen for place in places):
        raise InputError(
            f"Every label of {listing(places)} is −1. If that hides its classes, add {_options('id_test', places)}. "
            f"If it means OOD, add {_options('ood_test', places)}."
        )
    rows.loc[is_test, "label"] = None
    if not has_ood:
        rows.loc[is_test, ["role", "reason"]] = [None, "it has no labels"]
    return rows


def _in_ood_class(rows: pd.DataFrame) -> pd.Series:
    """A class is OOD by its name, or as a defect where the fit set holds only good parts."""
    fitted = set(rows.loc[rows["role"] == "fit", "label"].dropna())
    tested = set(rows.loc[rows["role"].isin(WHEN_MARKED), "label"].dropna())
    normal = {label for label in tested if names.means_normal(label)}
    if len(fitted) == 1:
        normal |= fitted & tested
    is_inspection = bool(normal) and (len(fitted) == 1 or all(names.means_normal(label) for label in fitted))
    ood = {label for label in fitted | tested if names.means_ood(label)}
    ood |= {label for label in tested - fitted if names.may_mean_ood(label)}
    return rows["label"].isin(ood | (tested - normal) if is_inspection else ood)


def _with_chosen_classes(rows: pd.DataFrame, by_class: list[tuple[pd.Series, str, bool]]) -> pd.DataFrame:
    """`--ood dog` marks the dogs, and leaves those of the train part in the fit set, where they are a leak."""
    for members, role, in_named_place in by_class:
        if in_named_place or role == IGNORED:
            rows.loc[members, "role"] = role
        rows.loc[members, "is_ood"] = role in OOD_ROLES
    return rows


def _check_sets(rows: pd.DataFrame, chosen: Mapping[str, str]) -> None:
    used = rows[rows["role"].notna()]
    if not (used["role"] == "fit").any():
        places = used["place"].unique()
        raise InputError(f"The source has no train part. Name it with --fit. Its parts are {listing(places)}.")
    if (marked := used[used["is_ood"]]).size and "ood_test" in chosen.values() and "ood_test" not in set(used["role"]):
        place, label = marked.iloc[0][["place", "label"]]
        raise InputError(
            f"{label} is only in the train part, where --ood leaves it as a leak. To take it out of the fit set "
            f"and test on it, give {_options('ood_test', [f'{place}/{label}'])}."
        )
    for role in ("fit", "id_test"):
        members = used.loc[used["role"] == role, ["name", "place"]].drop_duplicates()
        if len(twice := members[members.duplicated("name", keep=False)]):
            places = twice.loc[twice["name"] == twice["name"].iloc[0], "place"].tolist()
            raise InputError(
                f"{series(places)} list the same pictures, which would be in the {SET_NAMES[role]} set twice. "
                f"Keep one, as with {_options(IGNORED, places[1:])}."
            )
