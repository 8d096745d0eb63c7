"""The campaigns of a backtest under one shared budget. What they do jointly is worked out once for all."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from bidwell.evaluation.backtesting.playback import Exchange
from bidwell.evaluation.backtesting.runs import Played
from bidwell.evaluation.backtesting.together import play_together
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.evaluation.yardsticks.periods import shares_of_joint
from bidwell.flights.flight import Flight, Learning
from bidwell.logs.log import Log
from bidwell.problem.errors import InputError
from bidwell.problem.terms import Terms
from bidwell.strategies.registry import Choice


class Member(Protocol):
    def own_optimum(self, question: Any) -> Optimum: ...
    def entry(self, question: Any) -> tuple[Flight, Log]: ...


def group_terms(members: Sequence[Terms], budget: float, min_roi: float) -> Terms:
    """One flight that spans those of all its members."""
    first = members[0]
    if isinstance(first.period, int):
        raise InputError("a shared budget cannot go with a period in auctions")
    if any(each.timed != first.timed for each in members):
        raise InputError("a campaign's auctions all have one time: give start and end (--start, --end)")
    limits = Terms(
        budget=budget, min_roi=min_roi, auction=first.auction, objective=first.objective, horizon=1
    )
    if not first.timed:
        return dataclasses.replace(limits, horizon=sum(each.horizon or 0 for each in members))
    start, end = min(each.start or 0.0 for each in members), max(each.end or 0.0 for each in members)
    timing: dict[str, Any] = {name: getattr(first, name) for name in ("timezone", "schedule", "even")}
    return dataclasses.replace(limits, horizon=None, start=start, end=end, **timing)


@dataclasses.dataclass
class Sharing:
    terms: Terms
    learning: Learning
    exchange: Exchange
    points: int
    advance: Callable[[int], None]
    members: Mapping[str, Member] = dataclasses.field(default_factory=dict)
    _optima: dict[Any, dict[str, Optimum]] = dataclasses.field(default_factory=dict)
    _replays: dict[Any, dict[str, Played]] = dataclasses.field(default_factory=dict)

    def optimum(self, name: str, question: Any, keeps_floor: bool) -> Optimum:
        """A member's part of the joint optimum."""
        if question not in self._optima:
            own = [member.own_optimum(question) for member in self.members.values()]
            terms = dataclasses.replace(self.terms, min_roi=self.terms.min_roi * keeps_floor)
            self._optima[question] = dict(zip(self.members, shares_of_joint(own, terms), strict=True))
        return self._optima[question][name]

    def replay(self, name: str, question: Any, choice: Choice) -> Played:
        """A member's part of the joint replay, in which the group has the same strategy."""
        if question not in self._replays:
            entries = {each: member.entry(question) for each, member in self.members.items()}
            group = Flight(self.terms, choice, self.learning)
            self._replays[question] = play_together(group, entries, self.exchange, self.points, self.advance)
        return self._replays[question].pop(name)
