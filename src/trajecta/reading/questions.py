"""What only the user can settle. Reading goes on where it can, so as to ask everything at once."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from trajecta.cohort.plan import ReadPlan
from trajecta.runtime.errors import TrajectaError

_MOST_LISTED = 12


@dataclass(frozen=True)
class Question:
    text: str
    answer: tuple[str, ...] = ()
    """Options that would settle it, if its likeliest answer is the true one."""


class OpenQuestionsError(TrajectaError):
    """`plan` is as much as was settled, and `answers` are options for the rest."""

    def __init__(self, questions: Sequence[Question] = (), plan: ReadPlan | None = None) -> None:
        self.questions = list(dict.fromkeys(questions))
        self.plan = plan
        answers = dict.fromkeys(question.answer for question in self.questions)
        self.answers = [word for answer in answers for word in answer]
        texts = [question.text for question in self.questions]
        if len(texts) > 1:
            listed = [f"{at}. {text}" for at, text in enumerate(texts[:_MOST_LISTED], 1)]
            texts = [f"{len(texts)} things must be settled.", *listed]
        super().__init__("\n".join(texts))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.questions, self.plan)


@dataclass
class Questions:
    open: list[Question] = field(default_factory=list)

    def ask(self, place: str, text: str, *answer: str) -> None:
        self.open.append(Question(f"{place}: {text}", answer))


def option(flag: str, value: str) -> str:
    """An option as it is typed."""
    return f"{flag} {shlex.quote(value)}"
