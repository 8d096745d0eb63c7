"""Results that a report puts no money on, such as leads. They count at a lead value, or are not judged."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
import polars as pl

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.days import WEEK
from bidwell.logs.exports.export import Export, read_export
from bidwell.logs.exports.vocabulary import says
from bidwell.planning.deciding.bounds import FEWEST_ORDERS
from bidwell.planning.deciding.worth import ForEach, for_each, named_in
from bidwell.planning.learning.series import Mask
from bidwell.problem.errors import InputError

NEARLY_ALL = 0.9  # A campaign for leads may also make a stray sale.
NO_REVENUE = "conversions with no revenue"


@dataclass(frozen=True, kw_only=True)
class _Earnings:
    """Whose results bring money."""

    sells: Mask
    unpriced: Mask  # Nearly all its results came on days without money.
    lapsed: Floats  # For how many last columns one that used to sell has had results but no money; or 0.

    @classmethod
    def of(cls, export: Export) -> Self:
        results, paid = np.nan_to_num(export.results), _money(export.revenue, export.results) != 0
        unpriced = (results * ~paid).sum(1) > NEARLY_ALL * results.sum(1)
        sells, week = paid.any(1) & ~unpriced, WEEK // export.row_days
        since = paid[:, ::-1].cumsum(1)[:, ::-1] == 0
        lapsed = (
            sells & (((results > 0) & since).sum(1) >= week) & ((results * since).sum(1) >= FEWEST_ORDERS)
        )
        return cls(sells=sells, unpriced=unpriced, lapsed=lapsed * since.sum(1))


def _money(revenue: Floats, results: Floats) -> Floats:
    """Where no values are set, platforms value each conversion at 1. That is a count, not money."""
    return np.where(np.isclose(revenue, results, 0.01), 0, revenue)


def only_counts(export: Export, lead_value: ForEach) -> bool:
    """Whether nothing sells, so that a plan is better made for the conversions."""
    earnings = _Earnings.of(export)
    is_valued = not np.isnan(for_each("lead_value", lead_value, export)).all()
    are_counted = earnings.unpriced.any() and np.nansum(export.conversions) > 0
    return bool(are_counted and not earnings.sells.any() and (is_valued or export.revenue.any()))


def as_counts(report: Any, layout: ExportLayout) -> Export:
    export = read_export(report, replace(layout, goal="conversions"))
    note = (
        f"{export.headers['revenue']} values the conversions at 0 or 1 each, so it is not money and the plan "
        "goes by conversions."
    )
    if not layout.has_lead_values and not any(each.lead_value for each in export.campaigns):
        note += " If they differ in worth, give --lead-value NAME=AMOUNT for each."
    return replace(export, notes=(*export.notes, note))


def with_leads(export: Export, lead_value: ForEach) -> Export:
    """In a plan for revenue, results without any count at their lead value, or else are not judged."""
    earnings, results = _Earnings.of(export), np.nan_to_num(export.results).sum(1)
    kinds = pl.Series([each.result_type for each in export.campaigns])
    leads, sales, conversions, others = (
        says(kinds, each).to_numpy() for each in ("leads", "sales", "conversions", "other_results")
    )
    untyped, are_conversions = (kinds == "").to_numpy(), leads | sales | conversions | ~others
    for_leads = (earnings.unpriced & (leads | untyped)) | (leads & (earnings.sells & ~leads).any())
    values = _values(export, lead_value, for_leads | (leads & ~export.judged), are_conversions)
    has_revenue = earnings.sells.any() or not np.isnan(values).all()
    # One with next to no results is judged, as it brings nothing whatever it seeks.
    spared = (earnings.unpriced | for_leads) & (results >= FEWEST_ORDERS) & has_revenue
    spared |= ((earnings.lapsed > 0) & (untyped | sales)) | ~export.judged
    campaigns = list(export.campaigns)
    for i in np.flatnonzero(spared | ~np.isnan(values)):
        kind = NO_REVENUE if untyped[i] or sales[i] else kinds[int(i)]
        if columns := int(earnings.lapsed[i]):
            kind += f" since {export.last_day - timedelta(columns * export.row_days - 1)}"
        # Ads are only ranked, so none needs sparing.
        other = kind if np.isnan(values[i]) and export.settable else ""
        campaigns[i] = replace(campaigns[i], other_result=other, takes_lead_value=bool(are_conversions[i]))
    return _with_values(replace(export, campaigns=tuple(campaigns)), values)


def _values(export: Export, lead_value: ForEach, for_leads: Mask, are_conversions: Mask) -> Floats:
    """A value is for the campaign that it names, or else only for those that seek leads. NaN for the rest."""
    named = named_in("lead_value", lead_value, export)
    values = np.where(named | for_leads, for_each("lead_value", lead_value, export), np.nan)
    for i in np.flatnonzero(~np.isnan(values)):
        if not are_conversions[i]:
            kind = export.campaigns[i].result_type
            raise InputError(f"lead_value is for leads, but the results of {export.names[i]!r} are {kind}")
        # Meta's Purchases say nothing of leads.
        lacks_results = export.campaigns[i].result_type and "results" not in export.headers
        if np.isnan(export.results[i]).any() or (lacks_results and not export.results[i].any()):
            raise InputError(
                f"lead_value is for each lead, but nothing counts those of {export.names[i]!r}; "
                "export it with Conversions or Results, in every file"
            )
    if lead_value is not None and np.isnan(values).all():
        raise InputError(
            "lead_value is for conversions that have no revenue, and no campaign is known to bring such "
            "leads; name one, as in NAME=AMOUNT, or put all revenue aside with --goal conversions"
        )
    return values


def _with_values(export: Export, values: Floats) -> Export:
    """A day keeps its own revenue, if that is more than its leads are worth."""
    if np.isnan(values).all():
        return export

    def valued(revenue: Floats, results: Floats, value: Floats) -> Floats:
        return np.where(np.isnan(value), revenue, np.fmax(_money(revenue, results), results * value))

    revenue, read = valued(export.revenue, export.results, values[:, None]), export.readings
    listed = [f"{export.names[i]} at {values[i]:,.2f} each" for i in np.flatnonzero(~np.isnan(values))]
    return replace(
        export,
        revenue=revenue,
        readings=replace(read, revenue=valued(read.revenue, read.results, values[read.campaign])),
        totals=export.totals | {"revenue": float(revenue.sum())},
        notes=(
            *export.notes,
            f"Leads count as revenue, also in the totals: those of {', '.join(listed[:10])}.",
        ),
    )
