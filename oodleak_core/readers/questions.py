"""The one rule of reading: each part of the input gets a role, or is listed as left out, or the user is asked."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from oodleak_core.readers.naming import KINDS, column_key
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.split import SET_NAMES
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing, series

IGNORED = "ignored"
OPTIONS = {
    "fit": "--fit",
    "id_test": "--id-test",
    "ood_test": "--ood",
    "id_val": "--id-val",
    "ood_val": "--ood-val",
    IGNORED: "--ignore",
}
ANSWERS: dict[str, str] = {**{str(role): title for role, title in SET_NAMES.items()}, **KINDS, IGNORED: "left out"}
BY_CHOICE = "by the user's choice"
MOST_ASKED = 6  # in one message


@dataclass(frozen=True)
class Question:
    name: str  # what an answer calls the thing
    text: str
    answers: tuple[str, ...]  # keys of ANSWERS


class Interview:
    """The user's answers by name, the questions that they leave open, and what was left out."""

    def __init__(self, answers: Mapping[str, str]) -> None:
        if wrong := set(answers.values()) - set(ANSWERS):
            raise InputError(f"A role is one of {listing(ANSWERS, 30)}, not {listing(wrong)}.")
        self.answers = dict(answers)
        self.unheard = set(answers)  # the answers that have named nothing so far
        self.questions: dict[str, Question] = {}
        self.left_out: list[Entry] = []

    def answer_for(self, names: Iterable[str], among: Collection[str]) -> str | None:
        """The answer under the first of `names` that has one. A `*` in an answer's name stands for anything."""
        given = [name for name, answer in self.answers.items() if answer in among]
        keys = [column_key(name) for name in names if name] if given else []
        found = [name for key in keys for name in given if column_key(name) == key]
        found += [name for key in keys for name in given if "*" in name and fnmatchcase(key, column_key(name))]
        self.unheard.difference_update(found)
        return self.answers[found[0]] if found else None

    def ask(self, name: str, text: str, *answers: str) -> None:
        self.questions.setdefault(name, Question(name, text, (*answers, IGNORED)))

    def leave_out(self, source: str, reason: str, rows: int | None = None) -> None:
        self.left_out.append(Entry(source, None, reason, rows))

    def finish(self, known_names: Iterable[str], in_python: bool) -> None:
        """Raise whatever is still open, with the options that answer it."""
        lines = []
        if self.unheard:
            lines.append(
                f"Nothing in the input is called {listing(sorted(self.unheard))}, or can play that role. "
                f"It has: {listing(known_names, 30)}."
            )
        for question in list(self.questions.values())[:MOST_ASKED]:
            lines.append(f"{question.text} {_in_python(question) if in_python else _as_options(question)}")
        if waiting := list(self.questions)[MOST_ASKED:]:
            lines.append(f"Likewise for {listing(waiting, 30)}. A * in a name stands for anything.")
        if lines:
            raise InputError("\n".join(lines))


def option_for(name: str, answer: str) -> tuple[str, str]:
    return (OPTIONS[answer], name) if answer in OPTIONS else ("--use", f"{name}={answer}")


def _as_options(question: Question) -> str:
    options = [shlex.join(option_for(question.name, answer)) for answer in question.answers if answer in OPTIONS]
    if kinds := [answer for answer in question.answers if answer not in OPTIONS]:
        others = f" (or ={', ='.join(kinds[1:])})" if kinds[1:] else ""
        options.insert(-1, shlex.join(option_for(question.name, kinds[0])) + others)
    return f"Say which with {series(options, 'or')}." if options[1:] else f"To go on without it, add {options[0]}."


def _in_python(question: Question) -> str:
    first, *others = map(repr, question.answers)
    return f"Pass roles={{{question.name!r}: {first}}}" + (f", or {series(others, 'or')}." if others else ".")
