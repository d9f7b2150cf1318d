"""Takes a check's generator to its end. The server, the follower and the commands differ only in how they answer."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from webhook.admission.questions import Answer, Asking, Question, ReadOwner, Together, step

T = TypeVar("T")

Offload = Callable[..., Awaitable[tuple[Question | None, T | None]]]
"""Runs a function with its arguments away from the event loop."""


async def drive(
    asking: Asking[T],
    look_up: Callable[[Question], Awaitable[Answer]],
    offload: Offload[T] | None = None,
    answers: dict[Question, Answer] | None = None,
) -> T:
    """Each question is looked up once, and `look_up` never gets a `Together`. `answers` lets runs share look-ups."""
    answers = {} if answers is None else answers
    answer: Answer = None
    while True:
        question, result = await offload(step, asking, answer) if offload else step(asking, answer)
        if question is None:
            assert result is not None
            return result
        if isinstance(question, Together):
            due = [each for each in dict.fromkeys(question.questions) if _as_answered(each, answers) not in answers]
            found = await asyncio.gather(*map(look_up, due)) if len(due) > 1 else [await look_up(one) for one in due]
            answers.update(zip(due, found, strict=True))
        elif (question := _as_answered(question, answers)) not in answers:
            answers[question] = await look_up(question)
        answer = answers.get(question)


def _as_answered(question: Question, answers: dict[Question, Answer]) -> Question:
    """An owner that was read whole also answers a question about its metadata."""
    if answers and isinstance(question, ReadOwner) and (whole := replace(question, whole=True)) in answers:
        return whole
    return question
