"""A market in which both the chance of a click and the price depend on the request's features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats

CLICK_RATE, PRICE_NOISE, CORRELATION = 0.005, 0.35, 0.4
USUAL_PRICE = 0.002


class Field(NamedTuple):
    levels: int
    popularity: float  # A level's chance falls with its rank to this power.
    click_spread: float  # Of its levels' effects on the log-odds of a click,
    price_spread: float  # and on the log price.


FIELDS = {
    "site": Field(3000, 1.0, 0.6, 0.7),
    "slot": Field(6, 0.5, 0.4, 0.4),
    "device": Field(4, 0.5, 0.3, 0.2),
    "region": Field(200, 1.0, 0.3, 0.3),
    "audience": Field(60, 1.0, 0.5, 0.1),
    "noise": Field(5000, 1.0, 0.0, 0.0),
}


class FeaturedAuctions(NamedTuple):
    features: dict[str, NDArray[np.int64]]
    chance: Floats  # Of a click.
    typical: Floats
    price: Floats
    click: Floats


def featured_auctions(
    auctions: int = 1_000_000,
    seed: int = 0,
    fields: dict[str, Field] = FIELDS,
    click_rate: float = CLICK_RATE,
) -> FeaturedAuctions:
    rng = np.random.default_rng([seed, 15])
    features, log_odds, log_price = {}, np.zeros(auctions), np.zeros(auctions)
    for name, field in fields.items():
        popularity = np.arange(1, field.levels + 1) ** -field.popularity
        level = features[name] = rng.choice(field.levels, auctions, p=popularity / popularity.sum())
        on_clicks, other = rng.normal(size=(2, field.levels))
        log_odds += field.click_spread * on_clicks[level]
        log_price += (
            field.price_spread * (CORRELATION * on_clicks + (1 - CORRELATION**2) ** 0.5 * other)[level]
        )
    odds = np.exp(log_odds)
    for _ in range(5):
        odds *= click_rate / (odds / (1 + odds)).mean()
    chance, typical = odds / (1 + odds), USUAL_PRICE * np.exp(log_price)
    price = typical * rng.lognormal(0, PRICE_NOISE, auctions)
    return FeaturedAuctions(features, chance, typical, price, (rng.random(auctions) < chance).astype(float))
