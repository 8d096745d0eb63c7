"""Bid in ad auctions for the most value within a budget and an ROI floor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import bidwell.logs.tables.forks  # noqa: F401  It must hear of any fork from now on.

if TYPE_CHECKING:
    from bidwell.engine.own import Strategy as Strategy
    from bidwell.engine.views import Account as Account
    from bidwell.engine.views import Auction as Auction
    from bidwell.evaluation.backtesting.backtest import backtest as backtest
    from bidwell.evaluation.comparing.compare import compare as compare
    from bidwell.evaluation.comparing.sweep import sweep as sweep
    from bidwell.evaluation.competing.compete import compete as compete
    from bidwell.flights.bid import Bid as Bid
    from bidwell.flights.bidder import Bidder as Bidder
    from bidwell.flights.groups import SharedBudget as SharedBudget
    from bidwell.flights.pacer import Pace as Pace
    from bidwell.flights.pacer import Pacer as Pacer
    from bidwell.flights.value_model import ValueModel as ValueModel
    from bidwell.logs.layout import Layout as Layout
    from bidwell.logs.reader import read_log as read_log
    from bidwell.planning.plan import plan as plan
    from bidwell.problem.auction import Result as Result
    from bidwell.problem.errors import InputError as InputError

# Names load on first use, so that the command starts without Numba.
_HOMES = {
    "Account": "engine.views",
    "Auction": "engine.views",
    "Bid": "flights.bid",
    "Bidder": "flights.bidder",
    "InputError": "problem.errors",
    "Layout": "logs.layout",
    "Pace": "flights.pacer",
    "Pacer": "flights.pacer",
    "Result": "problem.auction",
    "SharedBudget": "flights.groups",
    "Strategy": "engine.own",
    "ValueModel": "flights.value_model",
    "backtest": "evaluation.backtesting.backtest",
    "compare": "evaluation.comparing.compare",
    "compete": "evaluation.competing.compete",
    "plan": "planning.plan",
    "read_log": "logs.reader",
    "sweep": "evaluation.comparing.sweep",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bidwell' has no attribute {name!r}")
    return getattr(import_module(f"bidwell.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
