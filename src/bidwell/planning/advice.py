"""What to do in the ad platform, so that a campaign spends what the plan proposes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.room import Mask
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.learning.history import History

SMALL_MOVE = 0.02
NOTHING = 1e-6  # Of today's spend.


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    new_budget: float | None = None


NOT_SETTABLE = Advice("not settable", "An ad has no budget of its own.")


@dataclass(frozen=True, kw_only=True)
class Adviser:
    history: History
    splitter: Splitter
    spend: Floats
    target: Floats
    probed: Mask
    losing: Mask  # Its next unit of spend returns less than it costs.

    def advice(self) -> list[Advice]:
        """For each campaign. Budgets that are left alone are trimmed, if they would take the total over."""
        history, spend = self.history, self.spend
        advice = [self._advise(i) for i in range(len(spend))]
        left = history.capped & (spend > 0) & np.array([each.new_budget is None for each in advice])
        standing = np.where(left, np.fmax(history.budget, history.today), spend)
        if standing.sum() > (1 + NOTHING) * self.splitter.aims.budget:
            for i in np.flatnonzero(standing > (1 + NOTHING) * spend):
                advice[i] = _trimmed(advice[i], float(spend[i]))
        return advice

    def _advise(self, i: int) -> Advice:
        history, room = self.history, self.splitter.room
        today, spend = history.today[i], float(self.spend[i])
        if not today:
            if spend:
                return Advice("review", "It is not running; start it to meet its minimum.", spend)
            return Advice("keep", "It is paused, or has stopped spending.")
        if spend < NOTHING * today:  # No platform takes a budget or a bid of 0.
            return Advice("review", "The plan leaves nothing for it: pause it, or allow it more.")
        move = spend / today - 1
        if room.poor[i]:
            return self._review(i, move)
        if abs(move) < SMALL_MOVE:
            if room.thin[i]:
                return Advice("too little data", "It has too few days or orders to judge.")
            waits = self.target[i] > (1 + SMALL_MOVE) * spend
            return Advice(
                "keep", "Its raise waits for cuts elsewhere." if waits else "No move is clearly better."
            )
        why = self._why(i, move)
        if not history.capped[i]:
            return _by_bids(move, why, today / history.budget[i])
        if move > 0 and spend <= history.budget[i]:
            return Advice("raise bids", f"{why} Its budget already allows it.")
        return Advice("set budget", why, spend)

    def _review(self, i: int, move: float) -> Advice:
        fault = "returns far less than the rest of the account"
        if not self.history.earned[i]:
            fault = f"has brought nothing for {self.history.spent[i]:,.2f} spent"
        reason = f"It {fault}. Check its targeting and tracking"
        if abs(move) < SMALL_MOVE:
            return Advice("review", f"{reason}.")
        change = "lower" if move < 0 else "to meet its minimum, raise"
        if self.history.capped[i]:
            return Advice("review", f"{reason}, and {change} its budget.", float(self.spend[i]))
        return Advice("review", f"{reason}, and {change} its bids.")

    def _why(self, i: int, move: float) -> str:
        aims = self.splitter.aims
        if self.probed[i]:
            return "This is a trial, to learn what another spend earns."
        if move > 0 and self.losing[i]:
            return "The budget has room for more here, but the extra spend will return less than it costs."
        if move > 0:
            return "This is among the best places for more spend."
        if aims.min_roi or aims.min_marginal_roi or aims.maximum[i] < self.history.today[i]:
            return "Your limits favour less spend here."
        if aims.budget < (1 - SMALL_MOVE) * self.history.today.sum():
            return "The budget is under today's spend, so this takes a cut."
        return "The money earns more in other campaigns."


def _trimmed(advice: Advice, budget: float) -> Advice:
    reason = "Its budget is trimmed to its planned spend, so that the budgets add up."
    if advice.action in ("review", "too little data"):
        return Advice(advice.action, f"{advice.reason} {reason}", budget)
    return Advice("set budget", reason, budget)


def _by_bids(move: float, why: str, used: float) -> Advice:
    """`used` is the share of its budget that it spends, or NaN."""
    state = f"It spends only {used:.0%} of its budget" if used > 0 else "Its spend swings from day to day"
    if move < 0:
        return Advice("lower bids", f"{why} {state}, so a cap would cut off its busiest days.")
    return Advice(
        "raise bids", f"{why} {state}{'.' if used > 0 else '; raise its budget only if that runs out.'}"
    )


def size_of(advice: Advice, spend: float, today: float, goal: str) -> dict[str, Any]:
    """The change in words, and in bids. Spend is taken to grow as the square of the bid."""
    change, bids, target = advice.action, None, None
    if advice.new_budget:
        # Rounded down, so that the budgets never add up to more than the plan's.
        change = f"set budget to {math.floor(round(100 * advice.new_budget, 4)) / 100:,.2f}"
    elif today and spend < NOTHING * today:
        change = "pause"
    elif today and advice != NOT_SETTABLE and abs(spend / today - 1) >= SMALL_MOVE:
        bids = math.sqrt(spend / today) - 1
        target = 1 / (1 + bids) - 1 if goal == "revenue" else bids
        change = f"{'raise' if bids > 0 else 'lower'} bids {abs(bids):.0%}"
    return {"change": change, "bid_change": bids, "target_change": target}
