"""A Gymnasium environment over a market of auctions: one step is one auction."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bidwell.engine.views import Account, Auction
from bidwell.evaluation.backtesting.playback import Exchange, result_of
from bidwell.evaluation.comparing.market import Auctions, choose_market, layout_of
from bidwell.flights.bidder import Bidder
from bidwell.jit.kernels import Floats
from bidwell.logs.censored import auction_rule
from bidwell.logs.layout import Layout
from bidwell.logs.reader import read_log
from bidwell.problem.auction import MECHANISMS
from bidwell.problem.errors import InputError, check_choice, check_number
from bidwell.problem.extras import require
from bidwell.problem.terms import FEEDBACKS, Terms
from bidwell.strategies.registry import GUARDS, Choice

require("research", "gymnasium")

import gymnasium  # noqa: E402

LARGEST = 1e30
TERMS = ("budget", "min_roi", "auction", "objective", "max_bid")


class AuctionEnv(gymnasium.Env[Floats, Any]):
    """An episode is one seed's log, bid for behind the guard.

    The action, in [0, 1], is the bid as a share of `top_bid`: the market's `max_bid`, or else the highest
    price on seed 0. The observation is the auction's value, the shares of the budget and of the auctions
    that are left, and the ROI slack (reward − floor × spend) over the budget. `info` has the `bid` as
    placed, `won`, `paid`, and the `price` if the market's feedback reveals it.

    >>> env = AuctionEnv("paper")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step([0.0])
    >>> reward, info["won"], round(info["price"], 2)
    (0.0, False, 0.45)
    """

    def __init__(self, market: Auctions | str = "paper", guard: str = "on") -> None:
        chosen = choose_market(market)
        if not isinstance(chosen, Auctions):
            raise InputError(f"market {chosen.name!r} is not made of auctions")
        if unknown := chosen.settings.keys() - {*TERMS, "feedback", *Layout.__dataclass_fields__}:
            raise InputError(f"the environment cannot use the setting {min(unknown)}: leave it out")
        self.market, self.guard, self.feedback = chosen, guard, chosen.settings.get("feedback", "censored")
        check_choice("guard", guard, GUARDS)
        check_choice("feedback", self.feedback, FEEDBACKS)
        self._start(0)
        self.top_bid = self.terms.max_bid or float(self._log.price.max())
        self.action_space = gymnasium.spaces.Box(0.0, 1.0, (1,))
        low, high = np.array([[0, -LARGEST, 0, -LARGEST], [LARGEST, 1, 1, LARGEST]])
        self.observation_space = gymnasium.spaces.Box(low, high, dtype=np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """A given seed meets the same auctions as it does in `compare`."""
        super().reset(seed=seed)
        self._start(int(self.np_random.integers(2**32)) if seed is None else seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        log, bidder, i = self._log, self._bidder, self._played
        if i == len(log):
            raise InputError("the episode is over: call reset()")
        self._asked = check_number("the action", min(max(np.asarray(action).item(), 0), 1)) * self.top_bid
        bid = bidder.bid(log.value[i], floor=log.floor[i] if len(log.floor) else 0.0)
        mechanism = MECHANISMS[self.terms.auction]
        exchange = Exchange(mechanism, mechanism, full_feedback=self.feedback == "full")
        _, won, paid, price = result_of(exchange, bid.price, float(log.price[i]))
        bidder.won(bid, paid) if won else bidder.lost(bid)
        self._played += 1
        info = {"bid": bid.price, "won": won, "paid": paid}
        if not math.isnan(price):
            info["price"] = price
        return (
            self._observe(),
            bid.value * won - self.terms.surplus * paid,
            self._played == len(log),
            False,
            info,
        )

    def _start(self, seed: int) -> None:
        settings = self.market.settings
        self._log = read_log(self.market.draw(seed=seed), layout_of(settings))
        if len(self._log.campaign_names) > 1:
            raise InputError("the environment bids for one campaign: give it a log of only that one")
        settings = settings | {"auction": auction_rule(self._log, settings.get("auction"))}
        agent = Choice("agent", _Agent, {"asked": lambda: self._asked}, self.guard)
        terms = {key: settings[key] for key in TERMS if key in settings}
        self._bidder: Bidder = Bidder(horizon=len(self._log), strategy=agent, **terms)
        self.terms: Terms = self._bidder.terms
        self._played: int = 0

    def _observe(self) -> Floats:
        terms, spend, i, auctions = self.terms, self._bidder.spend, self._played, len(self._log)
        slack = (self._bidder.credited - terms.min_roi * spend) / terms.budget
        seen = self._log.value[i] if i < auctions else 0.0, 1 - spend / terms.budget, 1 - i / auctions, slack
        return np.array([min(max(number, -LARGEST), LARGEST) for number in seen])


class _Agent:
    """The action, as a strategy."""

    def __init__(self, asked: Callable[[], float]) -> None:
        self.asked = asked

    def bid(self, account: Account, auction: Auction) -> float:
        return self.asked()


gymnasium.register("bidwell/Auctions-v0", f"{__name__}:AuctionEnv")
