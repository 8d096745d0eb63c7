"""Everything that a researcher builds with, under one name: `from bidwell.research import …`.

`help` describes each name, and docs/research.md has a table of them.
"""

from importlib import import_module
from typing import Any

from bidwell.evaluation.auctionnet.market import AuctionNet, auctionnet_score
from bidwell.evaluation.auctionnet.reader import read_auctionnet
from bidwell.evaluation.comparing.checks import check_strategy
from bidwell.evaluation.comparing.compare import Entry, compare
from bidwell.evaluation.comparing.comparison import Comparison
from bidwell.evaluation.comparing.market import Auctions, Market, Run
from bidwell.evaluation.comparing.random_markets import RandomMarkets
from bidwell.evaluation.papers.descent import ConvexMarket, descend
from bidwell.evaluation.papers.first_price import FirstPrice
from bidwell.evaluation.papers.k_benchmark import k_benchmark
from bidwell.evaluation.papers.rounds import Bandit, Subcampaigns
from bidwell.evaluation.policy import Policy
from bidwell.markets.bandits import Arms
from bidwell.markets.convex import ad_placement
from bidwell.markets.simulated import display_market, paper_market, slot_market, spiky_market, with_outcomes
from bidwell.oracles.empirical_curve import WinCurve, hoeffding_width
from bidwell.oracles.gaussian_process import GaussianProcess, squared_exponential
from bidwell.oracles.linear import RandomFeatures, Ridge
from bidwell.oracles.means import EmpiricalMeans
from bidwell.oracles.protocol import Estimate, Oracle
from bidwell.oracles.trees import BoostedTrees
from bidwell.strategies.cold.algorithm import Cold
from bidwell.strategies.cold.domains import Ball, Box, Projection, Simplex
from bidwell.strategies.cold.problems import Affine, Convex
from bidwell.strategies.cold.rivals import NeelyYu, Sun, YuanLamperski, YuNeelyWei
from bidwell.strategies.l2fob.algorithm import OracleL2fob
from bidwell.strategies.l2fob.grid_bidder import GridBidder
from bidwell.strategies.l2fob.learner import Constraint, Task
from bidwell.strategies.l2fob.subcampaigns import Gcb, JointL2fob
from bidwell.strategies.rivals.bandits import Loe2d, Optimistic3

__all__ = [  # noqa: RUF022
    # Comparing.
    "compare", "check_strategy", "Comparison", "Entry", "Market", "Run",
    # Markets.
    "Auctions", "RandomMarkets", "FirstPrice", "Bandit", "Subcampaigns", "ConvexMarket",
    "Task", "Constraint", "Arms",
    "display_market", "paper_market", "slot_market", "spiky_market", "with_outcomes", "ad_placement",
    # AuctionNet, and trained policies.
    "AuctionNet", "read_auctionnet", "auctionnet_score", "Policy",
    # Oracles.
    "Oracle", "Estimate", "WinCurve", "hoeffding_width", "GaussianProcess", "squared_exponential",
    "Ridge", "RandomFeatures", "BoostedTrees", "EmpiricalMeans",
    # L2FOB and its rivals.
    "OracleL2fob", "GridBidder", "JointL2fob", "Gcb", "Loe2d", "Optimistic3",
    # COLD and its rivals.
    "Cold", "descend", "k_benchmark", "Convex", "Affine", "Box", "Ball", "Simplex", "Projection",
    "NeelyYu", "YuNeelyWei", "YuanLamperski", "Sun",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """The environments need Gymnasium, so they load only when asked for."""
    if name in ("AuctionEnv", "IntervalEnv"):
        return getattr(import_module("bidwell.evaluation.environment"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
