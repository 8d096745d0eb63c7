"""What to do in the ad platform, so that a campaign spends what the plan proposes."""

from dataclasses import dataclass

from bidwell.planning.deciding.room import THIN_MOVE, Room
from bidwell.planning.learning.history import History

SMALL_MOVE = 0.02
NOTHING = 1e-6  # Of today's spend.


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    new_budget: float | None = None


NOT_SETTABLE = Advice("not settable", "An ad has no budget of its own.")


def advise(
    i: int, history: History, room: Room, spend: float, target: float, *, probed: bool, losing: bool
) -> Advice:
    """The advice for campaign `i`. It is `losing` if its next unit of spend returns less than it costs."""
    today = history.today[i]
    if not today:
        if spend:
            return Advice("review", "It is not running; start it to meet its minimum.", spend)
        return Advice("keep", "It is paused, or has stopped spending.")
    if spend < NOTHING * today:  # No platform takes a budget or a bid of 0.
        return Advice("review", "Your limits leave nothing for it: pause it, or relax them.")
    move = spend / today - 1
    if room.thin[i] and -SMALL_MOVE < move < THIN_MOVE + SMALL_MOVE:
        return Advice("too little data", "It has too few days or orders to judge; leave it as it is.")
    if room.poor[i]:
        return _review(move, spend, history.capped[i])
    if abs(move) < SMALL_MOVE:
        waits = target > (1 + SMALL_MOVE) * spend
        return Advice(
            "keep", "Its raise waits for cuts elsewhere." if waits else "No move is clearly better."
        )
    why = (
        "This is among the best places for more spend." if move > 0 else "Your limits favour less spend here."
    )
    if move > 0 and losing:
        why = "The budget has room for more here, but the extra spend will return less than it costs."
    if probed:
        why = "This is a trial, to learn what another spend earns."
    if not history.capped[i]:
        return _by_bids(move, why, today / history.budget[i])
    if move > 0 and spend <= history.budget[i]:
        return Advice("raise bids", f"{why} Its budget already allows it.")
    return Advice("set budget", why, spend)


def _review(move: float, spend: float, capped: bool) -> Advice:
    reason = "It returns far less than the rest of the account. Check its targeting and tracking"
    if move > -SMALL_MOVE:
        return Advice("review", f"{reason}.")
    if capped:
        return Advice("review", f"{reason}, and lower its budget.", spend)
    return Advice("review", f"{reason}, and lower its bids.")


def _by_bids(move: float, why: str, used: float) -> Advice:
    """`used` is the share of its budget that it spends, or NaN."""
    state = f"It spends only {used:.0%} of its budget" if used > 0 else "Its spend swings from day to day"
    if move < 0:
        return Advice("lower bids", f"{why} {state}, so a cap would cut off its busiest days.")
    return Advice(
        "raise bids", f"{why} {state}{'.' if used > 0 else '; raise its budget only if that runs out.'}"
    )
