"""Where a student stands in the quiz. The URL holds it as a letter a split, so that Back and a reload keep it."""

from dataclasses import dataclass

from pages.lesson.narration import QUIZ

GUESSES = {"y": True, "n": False, "-": None}  # it leaks, it does not, no answer
UNANSWERED = "-"


@dataclass(frozen=True)
class Quiz:
    letters: str  # the last is for the split on show

    @classmethod
    def of(cls, text: str) -> "Quiz":
        letters = "".join(letter for letter in text if letter in GUESSES)
        return cls(letters[: len(QUIZ) + 1] or UNANSWERED)

    @property
    def number(self) -> int:
        return len(self.letters)

    @property
    def is_over(self) -> bool:
        return self.number > len(QUIZ)

    @property
    def guesses(self) -> list[bool | None]:
        return [GUESSES[letter] for letter in self.letters[: len(QUIZ)]]

    @property
    def guess(self) -> bool | None:
        return self.guesses[-1]

    def answered(self, says_leak: bool) -> str:
        """The letters after an answer. The first answer to a split is the one that counts."""
        if self.guess is not None:
            return self.letters
        return self.letters[:-1] + ("y" if says_leak else "n")

    def moved_on(self) -> str:
        return self.letters + UNANSWERED
