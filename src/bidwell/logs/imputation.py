"""Models of what a bidder's own results leave open: the prices, and the outcomes of lost auctions.

    g(log price) = x · β + ε,    ε standard normal
    rate of outcomes = value × exp(x · γ + η x · β + ρ ε)

g has one slope below the typical price and another above it. x holds the rank of the value, the features,
and the logged bid: a bidder knows things that its log does not show, so the auctions that it won are no
fair sample of those that it lost. Nor are they if dear auctions convert better, which η and ρ allow.

Wins and losses alone cannot tell a wide spread of prices from bids that follow prices. Priors then decide,
and the posterior stays wide.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import ndtr, ndtri

from bidwell.jit.kernels import Floats
from bidwell.logs.log import Log
from bidwell.logs.regression import FIRM, Posterior, Prior
from bidwell.problem.errors import LARGEST_AMOUNT
from bidwell.problem.features import VALUE_BITS

# The columns of x that come before the features, each with its prior in β and in γ. Bids may follow
# prices closely, but hardly run against them.
COLUMNS = (
    (Prior(0, 3), Prior(0, 3)),  # 1
    (Prior(0.1, 0.15, weight=FIRM), Prior(0, 0.2)),  # The normal score of the value's rank.
    (Prior(0.2, 0.3, upward=True), Prior(0, 0.1)),  # The part of the log bid that the value explains,
    (Prior(0.5, 0.7, upward=True), Prior(0.2, 0.5)),  # the part that features explain,
    (Prior(0.1, 0.3, upward=True), Prior(0.1, 0.4)),  # and the rest.
    (Prior(0, 0.3), Prior(0, 0.05)),  # Its distance from the typical price, lest that pass for a bend in g.
)
PRICE_EFFECT, RATE_EFFECT = 0.6, 0.3  # The prior deviation of a feature's effect.
LOG_SLOPE, SKEW = Prior(0.35, 0.3, weight=FIRM), Prior(0.1, 0.12, weight=FIRM)
TO_LOG_SLOPES = np.array([[1, -1], [1, 1]])  # From those two, for below and above.
LINK = Prior(0.15, 0.15)  # Of η and ρ. A log's own values should allow for it already: there its mean is 0.
SCORES = np.linspace(-2.5, 2.5, 21)
MOST_EFFECTS = 500  # The commonest values of features have one.
BID_RIDGE = 2.0
FAR = 50.0  # As good as infinite, for ε or a logarithm.
LEAST_CHANCE = 1e-12  # Of any row, so that one far from the model cannot bend it.


class Covariates:
    """Makes x, on the scales of a sample of the log. Logs here have `lowest` and `highest`."""

    def __init__(self, log: Log) -> None:
        stated = np.append(log.lowest[log.lowest > log.floors()], log.highest[log.highest < LARGEST_AMOUNT])
        self.typical_price = float(np.median(stated[stated > 0])) if stated.any() else 1.0
        self._values, ties = np.unique(np.quantile(log.value, ndtr(SCORES)), return_inverse=True)
        self._scores = np.bincount(ties, SCORES) / np.bincount(ties)
        tokens, counts = np.unique(log.features[log.features > 0], return_counts=True)
        self._tokens = np.sort(tokens[np.argsort(-counts, kind="stable")[:MOST_EFFECTS]])

        # A ridge regression of the log bid on the log value and the features.
        placed = log.take(np.flatnonzero((log.bid > 0) & (log.value > 0)))
        self._typical_value = float(np.median(placed.value)) if len(placed) else 1.0
        x, columns = self._blank(placed)
        columns[:, 2] = np.log(placed.value / self._typical_value)
        ridge = np.diag([1e-6] * len(COLUMNS) + [BID_RIDGE] * len(self._tokens))
        self._bidding = np.linalg.solve((x.T @ x).toarray() + ridge, x.T @ self.in_logs(placed.bid))

    def of(self, log: Log) -> csr_array:
        x, columns = self._blank(log)
        level, by_value = self._bidding[[0, 2]]
        has_value = log.value > 0
        columns[:, 3] = x @ self._bidding - level
        columns[:, 2] = by_value * np.log(np.where(has_value, log.value / self._typical_value, 1.0))
        columns[:, 1] = np.interp(log.value, self._values, self._scores)
        usual = level + columns[:, 2] + columns[:, 3]
        log_bid = np.where(has_value & (log.bid > 0), self.in_logs(log.bid), usual)
        columns[:, 4], columns[:, 5] = log_bid - usual, abs(log_bid)
        return x

    def effects(self, deviation: float) -> list[Prior]:
        """A prior for each feature."""
        sizes = np.unique(self._tokens >> VALUE_BITS, return_counts=True)[1]
        return [Prior(0, deviation, size) for size in sizes]

    def in_logs(self, prices: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(prices, 1e-300)) - np.log(self.typical_price))

    def _blank(self, log: Log) -> tuple[csr_array, Floats]:
        """x with only its 1 and its features, and a view in which to fill the other `COLUMNS`."""
        first = len(COLUMNS)
        width = first + (log.features.shape[1] if len(self._tokens) else 0)
        data, places = np.zeros((len(log), width)), np.empty((len(log), width), np.int32)
        data[:, 0], places[:, :first] = 1.0, range(first)
        if len(log) and width > first:
            found = self._tokens.searchsorted(log.features).clip(max=len(self._tokens) - 1)
            data[:, first:], places[:, first:] = self._tokens[found] == log.features, first + found
        starts = np.arange(len(log) + 1, dtype=np.int32) * width
        x = csr_array((data.ravel(), places.ravel(), starts), (len(log), first + len(self._tokens)))
        return x, x.data.reshape(data.shape)


class Drawn(NamedTuple):
    price: Floats
    centre: Floats  # x · β
    noise: Floats  # ε


class PriceRegression:
    """Fitted by the likelihood of the bounds. Its coefficients are the log slope, the skew, and then β."""

    def __init__(self, log: Log, covariates: Covariates) -> None:
        self.covariates, x = covariates, covariates.of(log)
        # An exact price counts as a narrow range. The shape of the very lowest ones should not bend the fit.
        is_exact = log.lowest == log.highest
        least = np.maximum(log.floors(), is_exact * covariates.typical_price / 10)
        lowest = np.where(log.lowest <= least, 0.0, log.lowest * np.where(is_exact, 0.99, 1))
        bounds = covariates.in_logs(np.array([lowest, np.maximum(log.highest, least)]))
        sides = np.stack([np.minimum(bounds, 0), np.maximum(bounds, 0)], axis=-1)

        def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
            slopes = _slopes(coefficients)
            low, high = sides @ slopes - x @ coefficients[2:]
            near, far = _tails(low, high)
            chance = abs(far - near) + LEAST_CHANCE
            a, b = np.exp(-np.square([low, high]) / 2) / np.sqrt(2 * np.pi) / chance
            # A row's log chance has the derivatives -a and b by its bounds, and minus these second ones.
            by_low, by_both, by_high = np.array([a * (a - low), -a * b, b * (b + high)])[:, :, None]
            d_low, d_high = sides @ (slopes[:, None] * TO_LOG_SLOPES)  # By the first two coefficients.
            on_low, on_high = by_low * d_low + by_both * d_high, by_both * d_low + by_high * d_high
            cross, square = -x.T @ (on_low + on_high), _weighted_square(x, by_low + 2 * by_both + by_high)
            information = np.block([[d_low.T @ on_low + d_high.T @ on_high, cross.T], [cross, square]])
            return np.log(chance).sum(), np.append(b @ d_high - a @ d_low, x.T @ (a - b)), information

        priors = [LOG_SLOPE, SKEW, *(prior for prior, _ in COLUMNS), *covariates.effects(PRICE_EFFECT)]
        self.posterior = Posterior(likelihood, priors)

    def draw(
        self,
        log: Log,
        x: csr_array,
        coefficients: Floats,
        uniform: Floats | float,
        tilt: Floats | float = 0.0,
    ) -> Drawn:
        """A price between each row's bounds. `tilt` is the mean of ε, given the row's outcome."""
        (below, above), centre = _slopes(coefficients), x @ coefficients[2:]
        low, high = (
            u * np.where(u > 0, above, below) - centre - tilt
            for u in map(self.covariates.in_logs, (log.lowest * (log.lowest > log.floors()), log.highest))
        )
        near, far = _tails(low, high)
        noise = ndtri(np.clip(near + uniform * (far - near), 1e-300, 1 - 1e-16))
        noise = np.where(low > 0, -noise, noise) + tilt
        g = centre + noise
        price = self.covariates.typical_price * np.exp((g / np.where(g > 0, above, below)).clip(max=FAR))
        return Drawn(price.clip(log.lowest, log.highest), centre.clip(-4, 4), noise.clip(-3, 3))


class OutcomeRegression:
    """A Poisson regression on the wins. Its coefficients are ρ, η, and then γ."""

    def __init__(
        self, hits: Log, wins: Log, rate: float, prices: PriceRegression, guide: "OutcomeRegression | None"
    ) -> None:
        """From samples of the wins with an outcome, and of all wins, of which the share `rate` had one.

        The `guide` is that of a commoner event, whose coefficients these are expected to be near.
        """
        self.hits, covariates = hits, prices.covariates

        def regressors(log: Log) -> csr_array:
            x = covariates.of(log)
            _, centre, noise = prices.draw(log, x, prices.posterior.mode, 0.5)
            return hstack([csr_array(np.column_stack([noise, centre])), x], format="csr")

        amounts = hits.outcome * (hits.value > 0)
        counts = amounts * amounts.sum() / (amounts @ amounts or 1.0)  # Uneven amounts tell less.
        seen, x = counts @ regressors(hits), regressors(wins)
        self._scale = rate / (wins.value.mean() or np.inf)
        exposure = wins.value * counts.sum() / (wins.value.sum() or np.inf)

        def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
            expected = exposure * np.exp((x @ coefficients).clip(max=FAR))
            information = _weighted_square(x, expected[:, None])
            return seen @ coefficients - expected.sum(), seen - x.T @ expected, information

        link = LINK._replace(mean=0) if wins.valued else LINK
        priors = [link, link, *(prior for _, prior in COLUMNS), *covariates.effects(RATE_EFFECT)]
        self.posterior: Posterior = Posterior(likelihood, priors, guide.posterior.mode if guide else None)

    def rates(self, log: Log, x: csr_array, coefficients: Floats, drawn: Drawn) -> Floats:
        rho, eta = coefficients[:2]
        exponent = x @ coefficients[2:] + eta * drawn.centre + rho * drawn.noise
        return np.asarray(self._scale * log.value * np.exp(exponent.clip(max=FAR)))


def _slopes(coefficients: Floats) -> Floats:
    return np.asarray(np.exp((TO_LOG_SLOPES @ coefficients[:2]).clip(-2, 5)))


def _tails(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Φ of bounds on ε, mirrored where both are above 0, since a normal's lower tail is the precise one."""
    side = np.where(low > 0, -1.0, 1.0)
    return ndtr(side * low), ndtr(side * high)


def _weighted_square(x: csr_array, weights: Floats) -> Floats:
    return np.asarray((x.T @ x.multiply(weights)).toarray())
