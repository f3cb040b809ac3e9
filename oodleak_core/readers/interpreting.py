"""Read the input's arrays and tables under the user's answers. Files and frames both come this way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodleak_core.readers import columns, companions, joining, roles
from oodleak_core.readers.formats import Saved
from oodleak_core.readers.found_sets import FoundSet, find_sets
from oodleak_core.readers.named_arrays import SHARED, NamedArray, named_array, shared_name
from oodleak_core.readers.naming import role_of
from oodleak_core.readers.questions import BY_CHOICE, IGNORED, OPTIONS, Interview
from oodleak_core.readers.tables import Table
from oodleak_core.sets import ledger
from oodleak_core.sets.labels import as_texts, class_list
from oodleak_core.sets.ledger import Entry, Ledger
from oodleak_core.sets.model import Model
from oodleak_core.sets.repair_record import RepairRecord
from oodleak_core.sets.row_set import ROW_FIELDS, RowSet
from oodleak_core.sets.split import REQUIRED, SET_NAMES, Role
from oodleak_core.sets.split_file import LEDGER, LEFT_OUT_ARRAYS, TREAT_AS
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

SHARED_ROLES = {"trained_on": "training classes", "head_weight": "last layer", "head_bias": "last layer"}


@dataclass(frozen=True, eq=False)
class Reading:
    """What the input is taken for. It is complete once `interview` has no questions."""

    all_sets: list[FoundSet]
    shared: list[NamedArray]
    unused: list[NamedArray]
    interview: Interview

    @property
    def could_have_sets(self) -> bool:
        """Whether an open question may yet bring features or scores to light."""
        return any(
            "labels" not in each.answers or "scores" in each.answers for each in self.interview.questions.values()
        )

    @property
    def sets(self) -> list[FoundSet]:
        return [found for found in self.all_sets if found.role != IGNORED]

    @property
    def has_features(self) -> bool:
        return any(found.features.values.shape[1:] != (0,) for found in self.all_sets)

    @property
    def missing(self) -> list[Role]:
        needed = REQUIRED if self.has_features else REQUIRED[1:]
        return [role for role in needed if all(found.role != role for found in self.sets)]

    @property
    def is_data_set(self) -> bool:
        """Labelled features with no OOD set, which classes can be held out of."""
        is_plain = all(found.get("labels") and found.role in ("fit", "id_test", "id_val") for found in self.sets)
        return is_plain and self.has_features and "fit" not in self.missing

    @property
    def names(self) -> list[str]:
        """What an answer can name."""
        arrays = [array for found in self.all_sets for array in found.beside]
        columns = [name for found in self.all_sets for name in found.features.columns[:50]]
        beside = [array.kind if array.kind == "logits" else array.key or array.file for array in arrays]
        return list(dict.fromkeys([*(found.name for found in self.all_sets), *beside, *columns]))

    @property
    def inputs(self) -> Ledger:
        entries = joining.used_entries(self.sets)
        entries += [Entry(each.source, SHARED_ROLES.get(shared_name(each), "a record")) for each in self.shared]
        unused: dict[tuple[str, str], int | None] = {}
        for array in self.unused:
            key = (array.source, array.note)
            unused[key] = (unused.get(key) or 0) + array.length if array.length else None
        entries += [Entry(source, None, reason, rows) for (source, reason), rows in unused.items()]
        entries += [Entry(each.source, None, BY_CHOICE, len(each)) for each in self.all_sets if each.role == IGNORED]
        stored = [ledger.from_json(str(array.values)) for array in self.shared if shared_name(array) == LEDGER]
        earlier = [entry for each in stored for entry in ledger.left_out(each)]
        entries += [
            replace(entry, reason=f"earlier: {str(entry.reason).removeprefix('earlier: ')}") for entry in earlier
        ]
        return (*entries, *self.interview.left_out)

    def finish(self, in_python: bool = False) -> None:
        self.interview.finish(self.names, in_python)

    def joined(self) -> tuple[dict[Role, RowSet], dict[str, Any]]:
        """The sets, and the other arguments of `make_split`."""
        if self.missing:
            options = " and ".join(f"{OPTIONS[role]} NAME" for role in self.missing)
            hint = " Or hold a class out of this labelled data set, with --hold-out CLASS." if self.is_data_set else ""
            raise InputError(
                f"There is no {' and no '.join(SET_NAMES[role] for role in self.missing)} set among "
                f"{listing(found.name for found in self.sets) or 'what is left'}. "
                f"Add it, or name it with {options}.{hint}"
            )
        sets, about = joining.join(self.sets), self.about
        spare = [*self.unused, *(found.features for found in self.all_sets if found.role == IGNORED)]
        about["unused"] = {}
        for array in spare:  # repair copies these, and cuts those that have an entry for each fit row
            if not array.key or array.columns or array.part or array.values.dtype == object:
                continue
            name = array.key.removeprefix("fit_")
            is_of_fit = role_of(array.words or array.outer) == "fit" and array.length == len(sets.get("fit", ()))
            if is_of_fit and name not in ROW_FIELDS:
                sets["fit"] = replace(sets["fit"], as_given={**sets["fit"].as_given, name: array.values})
            else:
                about["unused"].setdefault(array.key, array.values)
        return sets, about

    @property
    def about(self) -> dict[str, Any]:
        """What the input says of the model, and of how an earlier step treated the split."""
        shared = {shared_name(array): array.values for array in self.shared}
        lists = [class_list(array.values) for array in self.shared if shared_name(array) == "trained_on"]
        trained_on = class_list([name for names in lists for name in names]) or None
        return {
            "model": Model(trained_on, weight=shared.get("head_weight"), bias=shared.get("head_bias")),
            "repaired": RepairRecord.from_arrays(shared),
            "treat_as": str(shared[TREAT_AS]) if TREAT_AS in shared else None,
        }


def interpret(files: Mapping[str, Saved], interview: Interview, is_whole: bool = True) -> Reading:
    """Unless they are the whole input, an OOD set may come from elsewhere."""
    arrays = _arrays(files, interview)
    shared = [array for array in arrays if array.kind == SHARED]
    layers: dict[str, NamedArray] = {}
    for array in shared:
        first = layers.setdefault(shared_name(array), array)
        if shared_name(array).startswith("head") and not np.array_equal(first.values, array.values):
            interview.ask(array.name, f"{first.source} and {array.source} both look like the last layer.")

    sets, others = find_sets([array for array in arrays if array.kind != SHARED], interview)
    roles.take_roles_from_names(sets, interview)
    unused = companions.attach(sets, others, interview)
    unused += [array for found in sets for array in companions.keep_one_of_each(found, interview)]
    sets = roles.settle_roles(sets, interview, is_whole)
    unused += joining.name_detectors([found for found in sets if found.role in SET_NAMES], interview)
    reading = Reading(sets, shared, unused, interview)
    for found in sets if is_whole and reading.is_data_set else ():
        if found.role == "id_val":
            text = f"There is no OOD set, and a data set to hold classes out of has no place for {found.source}."
            interview.ask(found.name, text, "fit", "id_test", "ood_test")
    return reading


def _arrays(files: Mapping[str, Saved], interview: Interview) -> list[NamedArray]:
    contents = [(file, key, values) for file, saved in files.items() for key, values in saved.items()]
    matrix_lengths = {len(values) for *_, values in contents if isinstance(values, np.ndarray) and values.ndim > 1}
    arrays = []
    for file, key, values in contents:
        if isinstance(values, Table):
            name = f"{file}/{key}" if key else file
            arrays += columns.arrays_of(name, values, interview, len(values.frame) in matrix_lengths)
        else:
            was_left_out = key in as_texts(files[file].get(LEFT_OUT_ARRAYS, ())).tolist()
            arrays.append(named_array(file, key, values, interview, was_left_out))
    return arrays
