"""Simulated advertising accounts, whose curves from daily spend to revenue are known."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from bidwell.jit.kernels import Floats

FIRST_DAY = date(2026, 1, 5)


@dataclass(frozen=True, kw_only=True)
class Account:
    """Arrays have an entry for each campaign. Curves pass through `roi` × `usual` at the usual spend."""

    usual: Floats
    roi: Floats
    elasticity: Floats  # At the usual spend, 1% more brings this many % more revenue.
    family: Floats  # 0 is a power law, 1 saturates as x / (k + x), and 2 as 1 − exp(−x / k).
    weekdays: Floats  # Demand on each, with a mean of 1.
    growth: float  # Of log demand, each day.

    @property
    def names(self) -> list[str]:
        return [f"Campaign {i + 1:03}" for i in range(len(self.usual))]

    def revenue(self, spend: Floats) -> Floats:
        """Expected revenue when demand is 1. The last axis of `spend` runs over campaigns."""
        x, e = spend / self.usual, self.elasticity
        rates = np.linspace(6, 0.01, 600)
        rate = np.interp(e, rates / np.expm1(rates), rates)
        shapes = [x**e, x / (e + (1 - e) * x), np.expm1(-rate * x) / np.expm1(-rate)]
        return np.asarray(self.roi * self.usual * np.choose(self.family.astype(int), shapes))

    def demand(self, days: int) -> Floats:
        """A column with a row for each of the first `days` days."""
        day = np.arange(days)[:, None]
        return np.asarray(self.weekdays[day % 7] * np.exp(self.growth * day))

    def report(self, spend: Floats, revenue: Floats, budget: Floats | None = None) -> pl.DataFrame:
        """The export for arrays of days by campaigns."""
        days, count = spend.shape
        dates = pl.date_range(FIRST_DAY, FIRST_DAY + timedelta(days - 1), eager=True)
        columns = {"date": np.repeat(dates.to_numpy(), count), "campaign": self.names * days}
        columns |= {"spend": spend.ravel(), "revenue": revenue.ravel()}
        return pl.DataFrame(columns | ({} if budget is None else {"budget": np.tile(budget, days)}))


def random_account(rng: np.random.Generator, campaigns: int = 6, seasons: float = 1.0) -> Account:
    """`seasons` scales the weekday pattern and the trend."""
    weekdays = np.exp(rng.normal(0, 0.12 * seasons, 7))
    return Account(
        usual=rng.lognormal(np.log(200), 0.6, campaigns),
        roi=rng.lognormal(np.log(3), 0.4, campaigns),
        elasticity=rng.uniform(0.25, 0.85, campaigns),
        family=rng.integers(0, 3, campaigns).astype(float),
        weekdays=weekdays / weekdays.mean(),
        growth=rng.normal(0, 0.002 * seasons),
    )


def noise(rng: np.random.Generator, size: float, shape: tuple[int, ...]) -> Floats:
    """Factors with a mean of 1 and a relative spread of about `size`."""
    return rng.lognormal(-(size**2) / 2, size, shape)


def varied_history(rng: np.random.Generator, account: Account, days: int = 90) -> pl.DataFrame:
    """Budgets that were moved freely around the usual split, and 10% noise in revenue."""
    shape = (days, len(account.usual))
    spend = account.usual * noise(rng, 0.35, shape)
    return account.report(spend, account.demand(days) * account.revenue(spend) * noise(rng, 0.1, shape))
