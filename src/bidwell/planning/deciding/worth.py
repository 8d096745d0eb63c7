"""What a unit of each campaign's revenue, or one of its leads, is worth in money."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.export import Export
from bidwell.logs.exports.vocabulary import says
from bidwell.planning.learning.series import Mask
from bidwell.planning.options import by_name
from bidwell.problem.errors import InputError, check_number

ForEach: TypeAlias = float | Mapping[str, float] | None
OTHERS = "*"  # As a name, it stands for every campaign that has no figure of its own.


@dataclass(frozen=True, kw_only=True)
class Worth:
    per_unit: Floats
    margin: Floats  # NaN if unknown.
    is_money: bool  # Whether the goal is revenue.
    is_profit: bool  # Whether margins or lead values are known.
    guessed: Mask  # These had none, and were given the least of the others'.


def worth_of(export: Export, margin: ForEach, lead_value: ForEach) -> Worth:
    is_money = export.goal == "revenue"
    if is_money and lead_value is not None:
        raise InputError("lead_value is what a conversion is worth; give it without a goal of revenue")
    kinds = pl.Series([each.other_result for each in export.campaigns])
    if lead_value is not None and says(kinds, "leads").any():
        raise InputError(
            "lead_value is for leads, but this report mixes campaigns for sales and for leads, which only "
            "revenue can weigh against each other; give it without --max-cpa or a goal of conversions"
        )
    margins = for_each("margin", margin, export)
    if (too_high := margins[margins > 1]).size:
        raise InputError(f"margin is a share of 1; for {too_high[0]:g}%, give {too_high[0] / 100:g}")
    values = for_each("lead_value", lead_value, export) if not is_money else np.full(len(margins), np.nan)
    if not is_money and np.isnan(values).all():
        if margin is not None:
            raise InputError(
                "a margin is a share of revenue; to plan conversions for profit, give --lead-value"
            )
        margins = values
    is_money_too = export.totals.get("revenue", 0) > 1.01 * export.totals.get("conversions", np.inf)
    if is_money_too and 0 < np.isnan(values).sum() < len(values):
        raise InputError(
            "lead_value is missing for some campaigns, and a plan for conversions puts their revenue aside; "
            "give a value for the rest too, or plan for revenue"
        )
    given = [each for each in (margins, values) if not np.isnan(each).all()]
    filled = [np.nan_to_num(each, nan=np.nanmin(each)) for each in given]
    return Worth(
        per_unit=np.prod([np.ones(len(margins)), *filled], axis=0),
        margin=margins,
        is_money=is_money,
        is_profit=bool(given),
        guessed=np.isnan(sum(given, np.zeros(len(margins)))),
    )


def named_in(option: str, given: ForEach, export: Export) -> Mask:
    """The campaigns to which the option gives a figure by name."""
    named = given if isinstance(given, Mapping) else {}
    return by_name(option, {name: 1 for name in named if name != OTHERS}, export, 0.0) > 0


def for_each(option: str, given: ForEach, export: Export) -> Floats:
    """The option prevails over the column of that name. NaN where neither says."""
    if given is not None and not isinstance(given, Mapping):
        return np.full(len(export.names), check_number(option, given))
    named = dict(given or {})
    column = np.array([getattr(each, option) for each in export.campaigns], float)
    if OTHERS in named:
        column = np.nan_to_num(column, nan=check_number(option, named.pop(OTHERS)))
    return by_name(option, named, export, column)
