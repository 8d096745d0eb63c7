"""Small accounts whose truth can be read off their arguments."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from bidwell.markets.accounts import noise

MONDAY = date(2026, 3, 2)


def day(number):
    return MONDAY + timedelta(number)


def campaign(name, roi, *, days=42, spend=100.0, factor=1.0, swing=0.08, seed=0, **columns):
    """Rows with a steady `spend`, or one for each day. Revenue is `factor` × `roi` × spend, with noise."""
    rng = np.random.default_rng([seed, *name.encode()])
    spend = spend * np.ones(days)
    revenue = roi * spend * factor * noise(rng, swing, (days,))
    rows = {"date": [day(i) for i in range(days)], "campaign": name, "spend": spend, "revenue": revenue}
    return pl.DataFrame(rows | columns)


def account(*campaigns):
    return pl.concat(campaigns, how="diagonal_relaxed")


def last(values, days=42):
    """A factor of 1 on every day but the last few."""
    return np.append(np.ones(days - len(values)), values)


def by_name(result):
    return {each.name: each for each in result.campaigns}


def said(result):
    return " ".join(result.notes)
