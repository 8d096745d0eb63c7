"""What to do in the ad platform, so that a campaign spends what the plan proposes."""

from dataclasses import dataclass

from bidwell.planning.history import History
from bidwell.planning.room import THIN_MOVE, Room
from bidwell.problem.kernels import Floats

SMALL_MOVE = 0.02


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    new_budget: float | None = None


NOT_SETTABLE = Advice("not settable", "An ad has no budget of its own.")


def advise(i: int, history: History, room: Room, spend: Floats, target: Floats, probed: bool) -> Advice:
    """The advice for campaign `i`."""
    today, proposed = history.today[i], float(spend[i])
    if not today:
        if proposed:
            return Advice("review", "It is not running; start it to meet its minimum.", proposed)
        return Advice("keep", "It is paused, or has stopped spending.")
    move = proposed / today - 1
    if room.thin[i] and -SMALL_MOVE < move < THIN_MOVE + SMALL_MOVE:
        return Advice("too little data", "It has too few days or orders to judge; leave it as it is.")
    if room.poor[i]:
        return _review(i, history, proposed)
    if history.capped[i]:
        return _by_budget(move, proposed, history.budget[i], probed)
    # Bids act slowly and inexactly, so they follow the target even while tomorrow's money is short.
    return _by_bids(move if abs(move) >= SMALL_MOVE else target[i] / today - 1, today, history.budget[i])


def _review(i: int, history: History, proposed: float) -> Advice:
    reason = "It returns far less than the rest of the account. Check its targeting and tracking"
    if proposed > (1 - SMALL_MOVE) * history.today[i]:
        return Advice("review", f"{reason}.")
    if history.capped[i]:
        return Advice("review", f"{reason}, and lower its budget.", proposed)
    return Advice("review", f"{reason}, and lower its bids.")


def _by_budget(move: float, proposed: float, budget: float, probed: bool) -> Advice:
    if abs(move) < SMALL_MOVE:
        return Advice("keep", "No change is clearly better for tomorrow.")
    if move > 0 and proposed <= budget:
        return Advice("raise bids", "Its budget already allows the proposed spend.")
    why = (
        "More spend here pays" if move > 0 else "The last of its spend pays least, or your limits need a cut"
    )
    trial = "This is partly a trial, to learn what another budget earns."
    return Advice("set budget", trial if probed else f"{why}.", proposed)


def _by_bids(move: float, today: float, budget: float) -> Advice:
    if abs(move) < SMALL_MOVE:
        return Advice("keep", "No change is clearly better for tomorrow.")
    state = (
        f"It spends {today / budget:.0%} of its budget" if budget > 0 else "Its spend swings from day to day"
    )
    if move > 0:
        unless = "" if budget > 0 else " Raise its budget only if that runs out."
        return Advice("raise bids", f"{state}, and more spend here pays.{unless}")
    return Advice("lower bids", f"{state}, so a cap would cut off its busiest days.")
