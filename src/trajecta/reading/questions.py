"""What only the user can settle. Reading goes on where it can, so as to ask everything at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trajecta.cohort.plan import ReadPlan
from trajecta.runtime.errors import TrajectaError

_MOST_LISTED = 12


@dataclass(frozen=True)
class Question:
    text: str
    answer: dict[str, Any] = field(default_factory=dict, compare=False)
    """Reading options that would settle it, if its likeliest answer is the true one."""


class OpenQuestionsError(TrajectaError):
    """`plan` is as much as was settled, and `answers` are reading options for the rest."""

    def __init__(self, questions: Sequence[Question] = (), plan: ReadPlan | None = None) -> None:
        self.questions = list(dict.fromkeys(questions))
        self.plan = plan
        texts = [question.text for question in self.questions]
        if len(texts) > 1:
            listed = [f"{at}. {text}" for at, text in enumerate(texts[:_MOST_LISTED], 1)]
            texts = [f"{len(texts)} things must be settled.", *listed]
        super().__init__("\n".join(texts))

    @property
    def answers(self) -> dict[str, Any]:
        answers: dict[str, Any] = {}
        for question in self.questions:
            for name, value in question.answer.items():
                if isinstance(value, list) and isinstance(answers.get(name), list):
                    value = list(dict.fromkeys([*answers[name], *value]))
                elif isinstance(value, dict):
                    earlier = answers.get(name, {})
                    value = earlier | {key: earlier.get(key) or one for key, one in value.items()}
                answers[name] = value
        return answers

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.questions, self.plan)


@dataclass
class Questions:
    open: list[Question] = field(default_factory=list)

    def ask(self, place: str, text: str, **answer: Any) -> None:
        self.open.append(Question(f"{place}: {text}", answer))
