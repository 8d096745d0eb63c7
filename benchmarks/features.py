"""First-price bidding where prices depend on the request: a simulated market, and real iPinYou prices."""

import polars as pl

from benchmarks.figures import data
from bidwell import backtest
from bidwell.evaluation.comparing.random_markets import informed_on
from bidwell.markets.featured import featured_auctions, featured_market
from tests.helpers import only

REAL_FEATURES = ["adexchange", "domain", "slotid", "slotwidth", "slotvisibility", "slotformat"]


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
