"""What the exports say of each campaign as it now stands."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from bidwell.logs.exports.vocabulary import platforms, says


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """Or an ad set, where the plan is for those. What the exports do not say is "", 0 or None."""

    name: str  # The latest, as the platform has it.
    platform: str = ""
    id: str = ""
    account: str = ""
    parent: str = ""  # An ad set's campaign.
    parent_id: str = ""
    start: date | None = None
    end: date | None = None
    budget_kind: str = ""  # "daily" or "lifetime".
    lifetime_budget: float | None = None
    shared_budget: str = ""  # The name of a budget that it shares.
    minimum_budget: float = 0.0  # The least that the platform takes for a day.
    target_roas: float | None = None
    target_cpa: float | None = None
    margin: float | None = None  # The share of revenue that is profit, before the cost of ads.
    lead_value: float | None = None
    takes_lead_value: bool = False  # Whether it has conversions that only a lead value can make revenue.
    result_type: str = ""  # What Meta's Results count.
    other_result: str = ""  # What it counts, if that is not the account's kind of conversion.
    unknown_status: str = ""  # Its status, if that is in words that say neither running nor stopped.


def with_one_kind_of_result(rows: pl.DataFrame, goal: str) -> pl.DataFrame:
    """Meta's campaigns may seek purchases, leads or reach. Only one kind counts.

    That is purchases, else leads, else the kind with most spend. Other campaigns get an `other_result`.
    """
    if not rows["result_type"].count():
        return rows.with_columns(other_result="result_type")
    kinds = rows.drop_nulls("result_type").group_by("result_type").agg(pl.col("spend").sum())
    names = kinds.sort("spend", "result_type", descending=True)["result_type"]
    sales, leads, conversions = (
        names.filter(says(names, each)) for each in ("sales", "leads", "conversions")
    )
    # A purchase is a purchase, and a lead a lead, on a site or in an app.
    counted = next(each for each in (sales, leads, conversions.head(1), names.head(1)) if len(each))

    def seeks(among: pl.Series) -> pl.Expr:
        return pl.col("result_type").is_in(among.implode())

    # Revenue and purchases add up whatever a campaign seeks, but do not judge one that seeks something else.
    barren = (pl.col(goal).sum().over("label") <= 0) & (rows[goal].sum() > 0)
    elsewhere = ~seeks(sales) & (barren | (seeks(leads) & (len(sales) > 0)))
    other = pl.when(pl.col("counts_results") & (goal != "revenue")).then(~seeks(counted)).otherwise(elsewhere)
    return rows.with_columns(
        # A campaign for leads may have had days or ad sets for reach.
        results=pl.when(seeks(leads).any().over("label") & ~seeks(leads)).then(0.0).otherwise("results"),
        conversions=pl.when(pl.col("counts_results") & ~seeks(counted)).then(0.0).otherwise("conversions"),
        other_result=pl.when(other.filter(pl.col("result_type").is_not_null()).all().over("label")).then(
            "result_type"
        ),
    )


def latest_state(rows: pl.DataFrame, level: str, currency: str) -> tuple[tuple[Campaign, ...], list[bool]]:
    """Each campaign in the order of the labels, and whether it has been switched off or has ended."""
    lasting = (
        "exact_name",
        "platform",
        "id",
        "account",
        "parent",
        "parent_id",
        "result_type",
        "other_result",
    )
    chosen = ("margin", "lead_value", "minimum_budget", "budget", "lifetime_budget")
    current = ("start", "budget_name", "target_roas", "target_cpa", "unknown_status")
    has_budget = pl.col("budget").is_not_null() | pl.col("lifetime_budget").is_not_null()
    last_day = pl.col("day") == pl.col("day").max()
    latest = (
        rows.sort("day", "file")
        .group_by("label")
        .agg(
            pl.col(*lasting, *chosen).drop_nulls().last(),
            pl.col(current).last(),
            pl.col("counts_results").any(),
            daily=pl.col("budget").filter(has_budget).last().is_not_null(),
            # Rows for its ad sets may each end on another day, or never.
            end=pl.when(~pl.col("end").filter(last_day).has_nulls()).then(
                pl.col("end").filter(last_day).max()
            ),
            stopped=pl.col("stopped").filter(last_day).all(),
            last_spent=pl.col("day").filter(pl.col("spend") > 0).max(),
        )
        .sort("label")
    )
    # APIs name every budget, shared or not.
    is_shared = pl.len().over("platform", "account", "budget_name") > 1
    latest = latest.with_columns(budget_name=pl.when(is_shared).then("budget_name"))
    # One that spent after its end date has been extended since.
    ended = latest["end"].is_between(latest["last_spent"], rows["day"].max()).fill_null(False)
    campaigns = tuple(_campaign(row, level, currency) for row in latest.iter_rows(named=True))
    return campaigns, (latest["stopped"] | ended).to_list()


def _campaign(row: dict[str, Any], level: str, currency: str) -> Campaign:
    texts = ("platform", "id", "account", "parent", "parent_id", "other_result", "unknown_status")
    lifetime = None if row["daily"] else row["lifetime_budget"]
    given = (*texts, "start", "end", "margin", "lead_value")
    return Campaign(
        name=row["exact_name"],
        **{key: row[key] for key in given if row[key] is not None},
        result_type=row["result_type"] or "Results" * row["counts_results"],
        target_roas=row["target_roas"] or None,
        target_cpa=row["target_cpa"] or None,
        budget_kind="daily" if row["daily"] else "lifetime" if lifetime else "",
        lifetime_budget=lifetime,
        shared_budget=row["budget_name"] or "",
        minimum_budget=row["minimum_budget"] or _minimum_budget(row["platform"], level, currency),
    )


def _minimum_budget(platform: str, level: str, currency: str) -> float:
    by_currency = platforms().get(platform, platforms()[""]).minimum_budget.get(level, {})
    return float(by_currency.get("USD" if currency in ("", "$") else currency, 0))
