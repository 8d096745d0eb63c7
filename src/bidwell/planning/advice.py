"""Why each campaign moves, and which action makes it spend what the plan proposes."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.bounds import SMALL_MOVE, bid_response
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.series import Mask, ratio
from bidwell.planning.learning.standing import LEAST_USED, Standing
from bidwell.planning.sizes import Advice, bids_by, both, daily_budget, lifetime_budget, shared_budget

NEEDED_MOVE = 0.005  # Small moves are left out of the plan, so any that is left in it is needed.
NEARLY_ALL = 0.9
TOLERANCE = 1e-6  # Of today's spend.
NOT_SETTABLE = Advice("not settable", "An ad has no budget of its own.", "not settable")


@dataclass(frozen=True, kw_only=True)
class Adviser:
    splitter: Splitter
    spend: Floats
    target: Floats
    probed: Mask
    floor_binds: bool

    @property
    def model(self) -> Model:
        return self.splitter.model

    @property
    def standing(self) -> Standing:
        return self.splitter.standing

    @cached_property
    def unprofitable(self) -> Mask:
        """Whether each one's next unit of spend is expected to return less than it costs."""
        marginals = self.model.curves.marginals(self.spend).mean(0)
        return np.asarray((marginals < self.splitter.aims.break_even) & self.model.export.judged)

    @cached_property
    def _moves(self) -> Floats:
        return ratio(self.spend, self.standing.today, 1) - 1

    @cached_property
    def _bid_response(self) -> Floats:
        return bid_response(self.model.curves.elasticity(self.standing.today))

    def advice(self) -> list[Advice]:
        """For each campaign. Budgets that are left alone are trimmed, if they would take the total over."""
        standing, spend, bounds = self.standing, self.spend, self.splitter.bounds
        advice = [self._advise(i) for i in range(len(spend))]
        left = standing.capped & (spend > 0) & np.array([each.new_budget is None for each in advice])
        spare = np.where(left, bounds.cap - spend, 0)
        excess = (spend + spare).sum() - (1 + TOLERANCE) * self.splitter.aims.budget
        daily = np.array([each.budget_kind != "lifetime" for each in self.model.export.campaigns])
        trimmable = np.flatnonzero((spare > TOLERANCE * spend) & (spend >= bounds.least_budget) & daily)
        for i in sorted(trimmable, key=lambda i: -spare[i] / spend[i]):
            if excess > 0:
                advice[i] = self._trimmed(int(i), advice[i])
                excess -= spare[i]
        for pool in range(standing.pool.max() + 1):
            members = np.flatnonzero((standing.pool == pool) & (standing.running > 0))
            if any(advice[i].new_budget for i in members):
                self._share_budget(members, advice)
        return advice

    def _advise(self, i: int) -> Advice:
        bounds, today, move = self.splitter.bounds, self.standing.today[i], self._moves[i]
        if not today:
            return self._not_running(i)
        if self.spend[i] < TOLERANCE * today:  # No platform takes a budget or a bid of 0.
            return Advice("review", "The plan leaves nothing for it: pause it, or allow it more.", "pause")
        if bounds.poor[i]:
            reason = self._fault(i)
            change = self._move(i, reason) if abs(move) >= NEEDED_MOVE else Advice("review", reason, "review")
            return replace(change, action="review")
        if abs(move) >= (SMALL_MOVE if bounds.thin[i] else NEEDED_MOVE):
            return self._move(i, self._why(i))
        if bounds.thin[i] and not self.model.export.campaigns[i].other_result:
            return Advice("too little data", "It has too few days or orders to judge.", "too little data")
        return Advice("keep", self._why_not(i), "keep")

    def _not_running(self, i: int) -> Advice:
        if self.spend[i]:
            reason = "It is not running; start it to meet its minimum."
            return replace(daily_budget(self.spend[i], reason, self.model.export), action="review")
        if self.standing.resting[i]:
            return Advice(
                "keep", f"It does not run on {self.model.export.last_day + timedelta(1):%A}s.", "keep"
            )
        return Advice("keep", "It is paused, or has stopped spending.", "keep")

    def _move(self, i: int, why: str) -> Advice:
        """By its budget if that sets its spend, and else by its bids."""
        export, standing, spend, move = self.model.export, self.standing, float(self.spend[i]), self._moves[i]
        least = self.splitter.bounds.least_budget[i]
        if export.campaigns[i].lifetime_budget:
            return lifetime_budget(export, i, spend, standing.today[i], why)
        if not standing.capped[i]:
            used = standing.today[i] / standing.budget[i]
            state = (
                f"It spends only {used:.0%} of its budget" if used > 0 else "Its spend swings from day to day"
            )
            if move < 0:
                return self._by_bids(i, f"{why} {state}, so a cap would cut off its busiest days.")
            if used > LEAST_USED:
                return self._by_bids(i, f"{why} {state}; if you have just raised that, wait a day instead.")
            return self._by_bids(
                i, f"{why} {state}{'' if used > 0 else '; raise its budget only if that runs out'}."
            )
        if standing.pool[i] < 0 and spend < least * (1 - TOLERANCE):
            reason = f"{why} Its platform takes no budget under {least:,.2f}."
            if not standing.budget[i] > least:
                return self._by_bids(i, reason)
            bids = self._by_bids(i, reason, min(least / standing.today[i] - 1, 0))
            return both(bids, daily_budget(least, reason, export))
        if standing.pool[i] < 0 and move > 0 and spend <= standing.budget[i]:
            return self._by_bids(i, f"{why} Its budget already allows it.")
        return daily_budget(max(spend, least * (standing.pool[i] < 0)), why, export)

    def _by_bids(self, i: int, reason: str, relative_to: float = 0.0) -> Advice:
        export, move = self.model.export, (1 + self._moves[i]) / (1 + relative_to) - 1
        return bids_by(move, self._bid_response[i], reason, export.campaigns[i], export.goal)

    def _share_budget(self, members: np.ndarray, advice: list[Advice]) -> None:
        """One number sets them all. Those that are to get less than their part lower their bids."""
        export, standing = self.model.export, self.standing
        amounts = np.where(standing.resting, standing.running, self.spend)[members]
        together = amounts.sum() / standing.running[members].sum() - 1
        for i in members[self.spend[members] > TOLERANCE * standing.today[members]]:
            behind = self._moves[i] < min(together, 0) - SMALL_MOVE
            bids = self._by_bids(i, advice[i].reason, min(together, 0)) if behind else None
            advice[i] = shared_budget(float(amounts.sum()), advice[i], bids, export, i)

    def _trimmed(self, i: int, advice: Advice) -> Advice:
        reason = "Its budget is trimmed to its planned spend, so that the budgets add up."
        if advice.action not in ("review", "too little data") and not self.splitter.bounds.waiting[i]:
            return daily_budget(float(self.spend[i]), reason, self.model.export)
        trimmed = daily_budget(float(self.spend[i]), f"{advice.reason} {reason}", self.model.export)
        return trimmed if advice.action == "keep" else replace(trimmed, action=advice.action)

    def _fault(self, i: int) -> str:
        history, check = self.model.history, "Check its targeting and tracking."
        if not history.earned[i]:
            is_money = self.splitter.aims.worth.is_money
            spent = (history.spend * history.seen)[i].sum() * history.row_days
            what = "no revenue" if np.nansum(self.model.export.results[i]) and is_money else "nothing"
            return f"It has brought {what} for {spent:,.2f} spent. {check}"
        if self.splitter.aims.for_profit:
            return "It makes a loss, and returns far less profit than the rest of the account."
        return f"It returns far less than the rest of the account. {check}"

    def _why(self, i: int) -> str:
        aims, bounds, today = self.splitter.aims, self.splitter.bounds, self.standing.today
        after_margin = ", after its margin" * (aims.for_profit and aims.worth.is_money)
        if other := self.model.export.campaigns[i].other_result:
            is_shared_cut = self._moves[i] < 0 and np.isclose(self.spend[i], aims.kept_share * today[i])
            cause = "it takes its share of the lower budget" if is_shared_cut else "only your limits move it"
            return f"Its results are of another kind ({other}), so it is not judged: {cause}."
        if self.probed[i]:
            return "This is a trial, to learn what another spend earns."
        if self._moves[i] > 0:
            if self.spend[i] <= aims.minimum[i]:
                return "Your minimum asks for more spend here."
            if self.unprofitable[i]:
                return (
                    "The budget has room for more here, but the extra spend will return less than it costs."
                )
            return "This is among the best places for more spend."
        if (bounds.losing[i] or aims.for_profit) and self.unprofitable[i]:
            share = self.model.demand.impression_share[i]
            sign = f" It already gets {share:.0%} of the impressions that it could." * bool(
                share > NEARLY_ALL
            )
            return f"The last part of its spend likely returns less than it costs{after_margin}.{sign}"
        if bounds.overraised[i] and aims.min_marginal_roi is None:
            return "It spends more than it used to, and the extra has not shown that it pays."
        if self.floor_binds or aims.min_marginal_roi or aims.maximum[i] < today[i]:
            return "Your limits favour less spend here."
        if bounds.budget < today.sum() and (
            self._moves[i] > -SMALL_MOVE or bounds.budget < (1 - SMALL_MOVE) * today.sum()
        ):
            return "The budget is under today's spend, and a cut costs least here."
        return "The money earns more in other campaigns."

    def _why_not(self, i: int) -> str:
        bounds = self.splitter.bounds
        if other := self.model.export.campaigns[i].other_result:
            return f"Its results are of another kind ({other}), so it is not judged."
        if self.standing.edited[i]:
            return "Its budget seems to have just changed, so it waits for a day's data."
        if bounds.waiting[i]:
            return "Its last days fell. That may be late sales or a real decline, so it waits."
        if self.target[i] > (1 + SMALL_MOVE) * self.spend[i]:
            if self.spend.sum() + SMALL_MOVE * self.spend[i] > bounds.budget:
                return "It could use more, once cuts elsewhere have freed the money."
            if self.floor_binds:
                return "It could use more, once the account meets your floor."
        if bounds.unpaid[i]:
            return "More spend here is not likely to pay."
        return "No move is clearly better."
