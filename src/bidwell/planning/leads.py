"""Reading a report whose results are leads: all of them, or those of some campaigns beside sales."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.export import Export, read_export
from bidwell.logs.exports.vocabulary import is_header_for, says
from bidwell.planning.deciding.worth import ForEach, for_each
from bidwell.problem.errors import InputError


def as_leads(export: Export) -> Export:
    """Where no values are set, platforms value each conversion at 1. That is a count, not money."""
    conversions = export.totals.get("conversions", 0)
    if (
        export.goal != "revenue"
        or not conversions
        or not np.allclose(export.revenue, export.conversions, 0.01)
    ):
        return export
    note = (
        f"{export.headers['revenue']} only counts the conversions, at 1 each, so it is not money and the "
        "plan is for the most conversions. If they differ in worth, give --lead-value NAME=AMOUNT for each."
    )
    return replace(export, goal="conversions", notes=(*export.notes, note))


def with_leads_valued(
    export: Export, report: Any, layout: ExportLayout, lead_value: ForEach
) -> Export | None:
    """The report read again, with leads × their value as the revenue of campaigns for leads.

    None unless it has such campaigns beside ones for sales, and a value for some.
    """
    seeks_leads = says(pl.Series([each.other_result for each in export.campaigns]), "leads").to_numpy()
    values = for_each("lead_value", lead_value, export)
    worth = {export.names[i]: float(values[i]) for i in np.flatnonzero(seeks_leads & ~np.isnan(values))}
    results = [header for header in export.all_headers if is_header_for("results", header)]
    if worth and results and "revenue" in export.headers:
        columns = {**layout.columns, "conversions": results}
        return read_export(report, replace(layout, goal="revenue", columns=columns, lead_values=worth))
    if seeks_leads.any() and lead_value is not None:
        raise InputError(
            "lead_value is for leads, but this report mixes campaigns for sales and for leads. To weigh them "
            "against each other, give it for a campaign that seeks leads, in an export with Results and "
            "Purchases conversion value"
        )
    return None
