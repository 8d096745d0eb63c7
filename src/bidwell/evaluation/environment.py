"""A Gymnasium environment over a market of auctions: one step is one auction."""

import math
from typing import Any

import numpy as np

from bidwell.evaluation.comparing.market import Auctions, choose_market, layout_of
from bidwell.logs.censored import auction_rule
from bidwell.logs.layout import Layout
from bidwell.logs.reader import read_log
from bidwell.problem.auction import Auction, Result
from bidwell.problem.errors import InputError, check_choice, check_number
from bidwell.problem.extras import require
from bidwell.problem.kernels import Floats, Record
from bidwell.problem.terms import FEEDBACKS, Terms
from bidwell.strategies.engine.steps import new_flight, place, settle
from bidwell.strategies.registry import GUARDS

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
        log, account, first = self._log, self._flight.account, self.terms.auction == "first"
        i, before = account.auctions, account.reward
        if i == len(log):
            raise InputError("the episode is over: call reset()")
        share = check_number("the action", np.clip(action, 0, 1).item())
        auction = Auction(log.value[i], log.value[i], log.floor[i] if len(log.floor) else 0.0, 0, first)
        agent, price = _Agent(share * self.top_bid), float(log.price[i])
        bid = float(place(self._flight, agent, auction))
        won = bid > 0 and bid >= price
        revealed = self.feedback == "full" or (won and not first)
        result = Result(bid, won, (bid if first else price) * won, price if revealed else math.nan)
        settle(self._flight, agent, auction, result)
        info = {key: told for key, told in result._asdict().items() if revealed or key != "price"}
        return self._observe(), float(account.reward - before), bool(i + 1 == len(log)), False, info

    def _start(self, seed: int) -> None:
        settings = self.market.settings
        self._log = read_log(self.market.draw(seed=seed), layout_of(settings))
        if len(self._log.campaign_names) > 1:
            raise InputError("the environment bids for one campaign: give it a log of only that one")
        settings = settings | {"auction": auction_rule(self._log, settings.get("auction"))}
        self.terms = Terms(horizon=len(self._log), **{key: settings[key] for key in TERMS if key in settings})
        self._flight = new_flight(self.terms, self.guard)[0]

    def _observe(self) -> Floats:
        account, auctions = self._flight.account, len(self._log)
        value = self._log.value[account.auctions] if account.auctions < auctions else 0.0
        slack = (account.credited - account.min_roi * account.spend) / account.budget
        seen = [value, 1 - account.spend / account.budget, 1 - account.auctions / auctions, slack]
        return np.clip(seen, -LARGEST, LARGEST)


class _Agent:
    """The action, as a strategy."""

    def __init__(self, price: float) -> None:
        self.price = price

    def bid(self, account: Record, auction: Auction) -> float:
        return self.price


gymnasium.register("bidwell/Auctions-v0", f"{__name__}:AuctionEnv")
