"""Filling the gaps in one campaign's own results: once for the replay, and many times to size the doubt."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.disk import pieces, sample
from bidwell.logs.imputation import COLUMNS, Covariates, OutcomeRegression, PriceRegression
from bidwell.logs.log import NO_FLOATS, Log, join
from bidwell.logs.tables.ahead import map_ahead
from bidwell.problem.errors import LARGEST_AMOUNT

FITTED_ROWS, FITTED_WINS, FITTED_OUTCOMES = 20_000, 50_000, 10_000
ALTERNATIVES = 20
MISFIT = 0.25  # The relative error allowed for in the distance of open prices from their bids.
SEED = 0xB1D3E11  # Unlike a simulator's, whose draws these must not echo.
COMMON = 2 + len(COLUMNS)  # Either model's coefficients before those of features.
# Like normal noise, but with rows that are exactly uncorrelated and of variance 1, so that few draws do.
SHARED_NOISE = (
    np.linalg.qr(np.random.default_rng(SEED).normal(size=(ALTERNATIVES,) * 2))[0] * ALTERNATIVES**0.5
)


class Completion:
    """The models of a log. `bounded` gives any of its rows their `lowest` and `highest`."""

    def __init__(self, log: Log, bounded: Callable[[Log], Log], is_wins_only: bool, is_first: bool) -> None:
        self._log, self._bounded, self._is_first = log, bounded, is_first
        some = self._sampled(log, FITTED_ROWS)
        open_share = (some.lowest < some.highest).mean()
        lacks_outcomes = not is_wins_only and _is_of_wins_alone(log.outcome, log)
        self.has_gaps = bool(open_share) or lacks_outcomes
        # Wins alone say nothing of how often a bid loses. Fitted, they would show prices of nothing.
        can_fit = self.has_gaps and not (is_wins_only and open_share > 0.5)
        self._covariates = Covariates(some)
        self._prices = PriceRegression(some if can_fit else some.span(0, 0), self._covariates)
        self._outcomes = self._clicks = None
        if lacks_outcomes:
            wins = log.mapped(lambda piece: piece.take(np.flatnonzero(piece.won == 1)))
            if _is_of_wins_alone(log.click, log):
                self._clicks = self._fitted(replace(wins, outcome=wins.click))
            self._outcomes = self._fitted(wins)

    def _sampled(self, log: Log, most: int) -> Log:
        columns: dict[str, Any] = {name: sample(column, most) for name, column in log.columns().items()}
        return self._bounded(Log(**columns, valued=log.valued))

    def _fitted(self, wins: Log) -> OutcomeRegression:
        hits = wins.mapped(lambda piece: piece.take(np.flatnonzero(piece.outcome)))
        samples = self._sampled(hits, FITTED_OUTCOMES), self._sampled(wins, FITTED_WINS)
        return OutcomeRegression(*samples, len(hits) / len(wins), self._prices, guide=self._clicks)

    def likeliest(self) -> Log:
        """The whole log, with draws from the models at their likeliest."""
        rng = np.random.default_rng([SEED, len(self._log)])
        work = ((piece, rng.random(len(piece)), rng.spawn(1)[0]) for piece in self._log.pieces())
        return join(map_ahead(lambda each: self._filled(*each), work), spill=self._log.on_disk)

    def _filled(self, piece: Log, uniform: Floats, rng: np.random.Generator) -> Log:
        """With a bill too for each win whose payment is not logged."""
        piece = self._bounded(piece)
        x, outcomes = self._covariates.of(piece), self._outcomes
        tilt = outcomes.posterior.mode[0] * (piece.outcome > 0) if outcomes else 0.0
        drawn = self._prices.draw(piece, x, self._prices.posterior.mode, uniform, tilt)
        due = np.where(self._is_first & ~np.isnan(piece.bid), piece.bid, drawn.price)
        paid = np.where(piece.won == 1, np.where(np.isnan(piece.paid), due, piece.paid), 0.0)
        piece = replace(piece, price=drawn.price, paid=paid)
        if not outcomes:
            return piece

        rate = (piece.won != 1) * outcomes.rates(piece, x, outcomes.posterior.mode, drawn)
        count, like = rng.poisson(np.minimum(rate, 1e9)), rng.integers(len(outcomes.hits), size=len(piece))
        click, delay = piece.click, piece.outcome_delay
        if self._clicks:
            click_rate = (piece.won != 1) * self._clicks.rates(piece, x, self._clicks.posterior.mode, drawn)
            click = click + ((count > 0) | (rng.random(len(piece)) < click_rate - rate))
        if len(delay):
            delay = np.where(count > 0, outcomes.hits.outcome_delay[like], delay)
        outcome = piece.outcome + count * outcomes.hits.outcome[like]
        return replace(piece, outcome=outcome, click=click, outcome_delay=delay)

    def alternatives(self, rows: int) -> Iterator[Log]:
        """A `sample` of the rows: at the models' likeliest, and then under each draw from their posterior.

        `outcome` is the expected count where outcomes are modelled, and else empty.
        """
        some, prices, outcomes = self._sampled(self._log, rows), self._prices, self._outcomes
        won, x = some.won == 1, self._covariates.of(some)
        rng = np.random.default_rng([SEED, len(self._log), won.sum()])
        uniform, middle = rng.random(len(some)), prices.draw(some, x, prices.posterior.mode, 0.5)
        for_prices, for_outcomes, for_misfit = np.split(SHARED_NOISE, [COMMON, 2 * COMMON])
        betas = prices.posterior.mode_and_draws(for_prices, rng)
        stretches = np.exp([(0, 0), *(MISFIT * for_misfit[:2].T)])
        if outcomes:
            gammas = outcomes.posterior.mode_and_draws(for_outcomes, rng)
            likeliest_rate = outcomes.rates(some, x, gammas[0], middle)
        for i, beta in enumerate(betas):
            # Drawing only this share afresh leaves the sample with as much chance as the whole log has.
            afresh = rng.random(len(some)) < len(some) / len(self._log)
            drawn = prices.draw(some, x, beta, np.where(afresh, rng.random(len(some)), uniform))
            rate = NO_FLOATS
            if outcomes:  # Those of wins are known. In doubt is only whether they came at the dearer prices.
                if_won = likeliest_rate * np.exp(gammas[i, 0] * (drawn.noise - middle.noise))
                if_lost = outcomes.rates(some, x, gammas[i], middle._replace(noise=drawn.noise))
                rate = np.where(won, if_won, if_lost)
            yield replace(some, price=_stretched(drawn.price, some, *stretches[i]), outcome=rate)


def _is_of_wins_alone(column: Floats, log: Log) -> bool:
    """Whether wins have such events, and no other auction has."""
    wins = [won[events > 0] == 1 for events, won in pieces(column, log.won)]
    return any(map(len, wins)) and all(each.all() for each in wins)


def _stretched(price: Floats, log: Log, if_won: float, if_lost: float) -> Floats:
    """With each open price's distance from its bid scaled, since no log can check the model's shape there."""
    stretch = np.where(log.highest < LARGEST_AMOUNT, if_won, if_lost)
    ratio = np.divide(price, log.bid, out=np.ones(len(log)), where=(log.bid > 0) & (price > 0))
    return np.asarray((price * ratio ** (stretch - 1)).clip(log.lowest, log.highest))
