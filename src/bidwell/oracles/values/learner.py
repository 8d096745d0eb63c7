"""The factor by which a request's features multiply its value, learned from wins and what followed them.

    log factor = s_outcome + lean × s_click + s_size

Every win is learned as a failure, and every event as a success besides. The odds are then events per win,
and an event need not be matched with its win. Clicks come sooner and more often than conversions, so they
find good traffic first. `lean` is learned like any weight, and falls if clicks prove to be no guide.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import hot_step, step
from bidwell.jit.records import Record
from bidwell.oracles.values.lessons import Lesson, Lessons, tokens_of
from bidwell.oracles.values.model import (
    ValueWeights,
    balance,
    learn_chance,
    learn_size,
    look_up,
    moved,
    review,
    start_weights,
    summed,
    take_up,
)
from bidwell.problem.features import Tokens

FIRST_LEAN, FIRST_LEAN_VARIANCE = 0.5, 0.15
KNOWN_CLICKS = 16_381  # A prime. With more clicks than this, one of them moves s_click little.
# In events. Any longer, and the weights would take up a change in the level that they all share.
OFFSET_MEMORY = 100.0


class Offset(Record):
    """Fading sums, from which follows the part of the log-odds that all requests share."""

    events: float
    odds: float  # Of the wins, without the offset.
    click_odds: float  # The same, each times its s_click.


class ValueLearner(Record):
    lean: float
    lean_variance: float
    outcome_offset: Offset
    click_offset: Offset
    clicked: Annotated[Tokens, KNOWN_CLICKS]  # Recent clicks, each by the sum of its tokens.
    model: ValueWeights


def start_learner(learner: ValueLearner, outcome_prior: float) -> None:
    learner.lean = FIRST_LEAN
    learner.lean_variance = FIRST_LEAN_VARIANCE
    start_weights(learner.model, outcome_prior)


@hot_step
def log_odds(learner: ValueLearner) -> tuple[float, float]:
    """What the request in hand adds to the log-odds of an outcome, and its variance."""
    s, v = summed(learner.model, learner.model.outcome)
    s_click, v_click = _leaned_on(learner, False)
    return s + learner.lean * s_click, v + learner.lean**2 * v_click


@hot_step
def _leaned_on(learner: ValueLearner, of_clicks: bool) -> tuple[float, float]:
    model = learner.model
    return summed(model, model.click) if model.click.events and not of_clicks else (0.0, 0.0)


@step
def study(learner: ValueLearner, lessons: Lessons, chosen: NDArray[np.int64], with_sizes: bool) -> None:
    """Learn from the `chosen` lessons, in that order, but those of clicks first."""
    _measure_offsets(learner, lessons, chosen)
    for of_clicks in True, False:
        offset = learner.click_offset if of_clicks else learner.outcome_offset
        if not (offset.events and offset.odds):
            continue
        for i in chosen:
            lesson = lessons.entries[i]
            if lesson.token_count and lesson.of_clicks == of_clicks:
                take_up(learner.model, tokens_of(lessons, lesson))
                _learn(learner, lesson, offset)
                if with_sizes and lesson.size and not of_clicks:
                    learn_size(learner.model, lesson.size, lesson.weight)
    balance(learner.model, learner.model.outcome)
    balance(learner.model, learner.model.click)


@hot_step
def _measure_offsets(learner: ValueLearner, lessons: Lessons, chosen: NDArray[np.int64]) -> None:
    model, outcomes, clicks = learner.model, 0.0, 0.0
    for i in chosen:
        lesson = lessons.entries[i]
        events = lesson.weight * (lesson.size > 0)
        clicks += events * lesson.of_clicks
        outcomes += events * (not lesson.of_clicks)
    _fade(learner.outcome_offset, math.exp(-outcomes / OFFSET_MEMORY))
    _fade(learner.click_offset, math.exp(-clicks / OFFSET_MEMORY))
    for i in chosen:
        lesson = lessons.entries[i]
        offset = learner.click_offset if lesson.of_clicks else learner.outcome_offset
        if lesson.token_count and lesson.size:
            offset.events += lesson.weight
        elif lesson.token_count:
            look_up(model, tokens_of(lessons, lesson))
            s = summed(model, model.click if lesson.of_clicks else model.outcome)[0]
            s_click = _leaned_on(learner, lesson.of_clicks)[0]
            odds = lesson.weight * lesson.base * math.exp(s + learner.lean * s_click)
            offset.odds += odds
            offset.click_odds += odds * s_click


@hot_step
def forget_offsets(learner: ValueLearner) -> None:
    _fade(learner.outcome_offset, 0.0)
    _fade(learner.click_offset, 0.0)


@hot_step
def _fade(offset: Offset, keep: float) -> None:
    offset.events *= keep
    offset.odds *= keep
    offset.click_odds *= keep


@hot_step
def _learn(learner: ValueLearner, lesson: Lesson, offset: Offset) -> None:
    model = learner.model
    head = model.click if lesson.of_clicks else model.outcome
    s_click, v_click = _leaned_on(learner, lesson.of_clicks)
    if lesson.size:
        key = model.tokens[: model.count].sum() & 0xFFFFFFFF
        if lesson.of_clicks:
            learner.clicked[key % KNOWN_CLICKS] = key
        elif learner.clicked[key % KNOWN_CLICKS] == key:
            s_click -= v_click  # What an outcome's own click added to it would make any clicks seem a guide.
    x = s_click - offset.click_odds / offset.odds  # Centred, so that `lean` does not stand in for the level.
    shared = math.log(lesson.base * offset.events / offset.odds) + learner.lean * s_click
    doubt = 1 / (1 + head.events) + x * x * learner.lean_variance
    _, pull, shrink = learn_chance(model, head, shared, doubt, 1.0 if lesson.size else 0.0, lesson.weight)
    lean, variance = moved(learner.lean, learner.lean_variance, x * pull, x * x * shrink)
    learner.lean = min(max(lean, 0.0), 1.0)
    keep = review(model, head)
    learner.lean_variance = min(variance / keep, FIRST_LEAN_VARIANCE)
