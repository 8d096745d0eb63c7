"""Closing the loop: what the plans really spent, against what the frontier says that they should have.

The frontier gives the shape of spend against θ, and realised spend gives its level. So a wrong model
costs some efficiency, but can neither stall nor burst. A sudden gap means that the market has changed.
"""

import math
from typing import Annotated

from bidwell.engine.account import AccountState
from bidwell.jit.kernels import Floats, hot_step
from bidwell.jit.records import Record
from bidwell.strategies.frontier.ratios import RatioHistogram, ratio_frontier

PLANS = 32  # Those remembered apart. Neighbours in θ share a place.
PRIOR_WINS = 4.0  # The weight of the belief that the frontier is right.
# Real markets wander by this much in log spend, beside chance. A gap of more standard deviations than
# the next is a change, and what came before it is forgotten.
USUAL_DRIFT, CHANGE_DEVIATIONS = 0.25, 3.0
RECENT_KEEP = 0.7  # From one plan to the next.


class Feedback(Record):
    # The books at the last plan.
    auctions: int
    withheld: float
    wins: int
    spend: float
    # Within memory.
    realised_wins: float
    realised_spend: float
    log_theta: Annotated[Floats, PLANS]
    exposure: Annotated[Floats, PLANS]  # Auctions bid on at that θ.
    # Over the last few plans.
    recent_realised: float
    recent_planned: float
    planned_spend: float  # For each auction, under the current plan.
    volume: float  # Realised over expected spend.


@hot_step
def usual_payment(feedback: Feedback) -> float:
    return feedback.realised_spend / max(feedback.realised_wins, 1e-300)


@hot_step
def count_plan(feedback: Feedback, account: AccountState, log_theta: float) -> float:
    """Note what the plan that is ending did, and return the auctions that the limits let it bid on."""
    books = account.books
    exposure = max(books.auctions - feedback.auctions - (books.withheld - feedback.withheld), 0.0)
    spend = books.spend - feedback.spend
    feedback.realised_wins += books.wins - feedback.wins
    feedback.realised_spend += spend
    feedback.recent_realised = RECENT_KEEP * feedback.recent_realised + spend
    feedback.recent_planned = RECENT_KEEP * feedback.recent_planned + exposure * feedback.planned_spend
    feedback.auctions = books.auctions
    feedback.withheld = books.withheld
    feedback.wins = books.wins
    feedback.spend = books.spend

    # Join the place where that blurs least, as in Ward's clustering.
    place, least = 0, math.inf
    for i in range(PLANS):
        blur = min(feedback.exposure[i], exposure) * (feedback.log_theta[i] - log_theta) ** 2
        if blur < least:
            place, least = i, blur
    feedback.exposure[place] += exposure
    if exposure > 0:
        feedback.log_theta[place] += (
            (log_theta - feedback.log_theta[place]) * exposure / feedback.exposure[place]
        )
    return exposure


@hot_step
def estimate_volume(feedback: Feedback, ratios: RatioHistogram) -> None:
    expected = 0.0
    for i in range(PLANS):
        expected += feedback.exposure[i] * ratio_frontier(ratios, feedback.log_theta[i])[1]
    prior = PRIOR_WINS * usual_payment(feedback)
    feedback.volume = (feedback.realised_spend + prior) / (expected + prior) if prior > 0 else 1.0


@hot_step
def share_still_true(feedback: Feedback) -> float:
    """1, unless recent spend is so far from the plans that the market has changed."""
    payment = usual_payment(feedback)
    if payment == 0:
        return 1.0
    realised, planned = feedback.recent_realised / payment + 0.5, feedback.recent_planned / payment + 0.5
    z_squared = math.log(realised / planned) ** 2 / (2 / (realised + planned) + USUAL_DRIFT**2)
    if z_squared < CHANGE_DEVIATIONS**2:
        return 1.0
    feedback.recent_realised = feedback.recent_planned = 0.0
    return math.exp(max(CHANGE_DEVIATIONS**2 - z_squared, -12.0) / 2)


@hot_step
def fade_feedback(feedback: Feedback, keep: float) -> None:
    feedback.realised_wins *= keep
    feedback.realised_spend *= keep
    for i in range(PLANS):
        feedback.exposure[i] *= keep
