"""Takes a check's generator to its end. The server, the follower and the commands differ only in how they answer."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from webhook.admission.lookups import Answer, Lookup, Lookups, ReadOwner, Together, step

T = TypeVar("T")

Offload = Callable[..., Awaitable[tuple[Lookup | None, T | None]]]
"""Runs a function with its arguments away from the event loop."""


async def drive(
    steps: Lookups[T],
    look_up: Callable[[Lookup], Awaitable[Answer]],
    offload: Offload[T] | None = None,
    answers: dict[Lookup, Answer] | None = None,
) -> T:
    """Each look-up is made once, and `look_up` never gets a `Together`. `answers` lets runs share look-ups."""
    answers = {} if answers is None else answers
    answer: Answer = None
    while True:
        lookup, result = await offload(step, steps, answer) if offload else step(steps, answer)
        if lookup is None:
            assert result is not None
            return result
        if isinstance(lookup, Together):
            due = [each for each in dict.fromkeys(lookup.lookups) if _as_answered(each, answers) not in answers]
            found = await asyncio.gather(*map(look_up, due)) if len(due) > 1 else [await look_up(one) for one in due]
            answers.update(zip(due, found, strict=True))
        elif (lookup := _as_answered(lookup, answers)) not in answers:
            answers[lookup] = await look_up(lookup)
        answer = answers.get(lookup)


def _as_answered(lookup: Lookup, answers: dict[Lookup, Answer]) -> Lookup:
    """An owner that was read whole also answers a look-up of its metadata."""
    if answers and isinstance(lookup, ReadOwner) and (whole := replace(lookup, whole=True)) in answers:
        return whole
    return lookup
