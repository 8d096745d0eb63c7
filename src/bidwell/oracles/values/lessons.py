"""Wins, outcomes and clicks that are kept until they can be learned from, in bounded memory."""

from typing import Annotated

import numpy as np

from bidwell.jit.kernels import Index, hot_step, step
from bidwell.jit.records import Record, Records
from bidwell.problem.features import MOST_TOKENS, Tokens

ROOM = 1 << 14
USUAL_TOKENS = 16  # Where requests have more, fewer of them fit.
EVENT_WORTH = 32.0  # In a sample, an event is this many times as likely to be kept as a win.


class Lesson(Record):
    """A win, or an event that followed one."""

    won_at: float
    base: float  # The value before the features' factor,
    score: float  # and with it, as it was bid. 0 for an event.
    size: float  # Of an event; 0 for a win.
    quantile: Annotated[float, np.float32]  # Of the delay, after which a win is learned from.
    weight: Annotated[float, np.float32]  # How many it stands for.
    first_token: Annotated[int, np.int32]
    token_count: Annotated[int, np.int16]
    of_clicks: bool  # Whether it teaches the chance of a click, or else of an outcome.


class Lessons(Record):
    room: int
    count: int
    token_count: int
    seed: int
    entries: Annotated[Records[Lesson], ROOM]
    tokens: Annotated[Tokens, ROOM * USUAL_TOKENS]


@hot_step
def draw(lessons: Lessons) -> float:
    """Uniform on [0, 1), by Knuth's linear congruential generator."""
    lessons.seed = lessons.seed * 6364136223846793005 + 1442695040888963407
    return ((lessons.seed >> 40) & 0xFFFFFF) / 2.0**24


@step
def tokens_of(lessons: Lessons, lesson: Lesson) -> Tokens:
    return lessons.tokens[lesson.first_token : lesson.first_token + lesson.token_count]


@hot_step
def fullness(lessons: Lessons) -> float:
    """Below 1, any lesson can be added."""
    return max(lessons.count, (lessons.token_count + MOST_TOKENS) / USUAL_TOKENS) / lessons.room


@hot_step
def add(lessons: Lessons, tokens: Tokens) -> Lesson:
    """A further lesson with these tokens. The caller fills in the rest."""
    lesson = lessons.entries[lessons.count]
    lesson.first_token = lessons.token_count
    lesson.token_count = len(tokens)
    for i in range(Index(len(tokens))):
        lessons.tokens[Index(lesson.first_token) + i] = tokens[i]
    lessons.token_count += len(tokens)
    lessons.count += 1
    return lesson


@hot_step
def add_copy(lessons: Lessons, lesson: Lesson, tokens: Tokens) -> None:
    lessons.entries[lessons.count] = lesson  # type: ignore[index]
    add(lessons, tokens)


@step
def thin_out(lessons: Lessons) -> None:
    """Drop the lessons of weight 0. Then, while over half the room is taken, let fewer stand for all."""
    least = 1.0
    while least == 1 or fullness(lessons) > 0.5:
        count = lessons.count
        lessons.count = lessons.token_count = 0
        for i in range(count):
            lesson = lessons.entries[i]
            needed = least / EVENT_WORTH if lesson.size else least
            if lesson.weight >= needed or (lesson.weight and lesson.weight > needed * draw(lessons)):
                lesson.weight = max(lesson.weight, needed)
                add_copy(lessons, lesson, tokens_of(lessons, lesson))
        least *= 2
