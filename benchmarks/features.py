"""First-price bidding where prices depend on the request: a simulated market, and real iPinYou prices."""

import numpy as np
import polars as pl

from benchmarks.figures import data
from bidwell import backtest
from bidwell.evaluation.comparing.random_markets import informed_on
from bidwell.logs.log import Log
from bidwell.markets.featured import PRICE_NOISE, featured_auctions
from bidwell.markets.random import LAW_SAMPLE, KnownMarket, as_tokens
from tests.helpers import only

REAL_FEATURES = ["adexchange", "domain", "slotid", "slotwidth", "slotvisibility", "slotformat"]


def featured_market(drawn, budget_share, auction):
    """With the true chances as values, and a budget of this share of all prices."""
    return KnownMarket(
        log=Log(drawn.chance, drawn.price, features=as_tokens(drawn.features)),
        settings={"budget": budget_share * float(drawn.price.sum()), "auction": auction},
        typical=drawn.typical,
        law=np.sort(np.random.default_rng(0).lognormal(0, PRICE_NOISE, LAW_SAMPLE)),
    )


def featured_share(seed, budget_share, auction="first"):
    """Percent of the informed bidder's reward, with the true values given."""
    market = featured_market(featured_auctions(seed=seed), budget_share, auction)
    return 100 * only(backtest(market.log, **market.settings)).reward / informed_on(market).reward


def real_prices(value, feedback="censored", features=REAL_FEATURES):
    """Percent of the clairvoyant's surplus, with one value for all and no binding budget."""
    rows = pl.read_csv(data("ipinyou/features/june.csv.gz"), infer_schema_length=None).filter(click=0)
    log = rows.select(
        *features, price="payprice", floor=pl.min_horizontal("slotprice", "payprice"), value=float(value)
    )
    result = backtest(
        log, budget=1e9, auction="first", objective="surplus", feedback=feedback, features=features
    )
    return 100 * only(result).reward / result.clairvoyant.reward
