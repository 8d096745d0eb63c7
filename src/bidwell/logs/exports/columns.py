"""Which column of an ad platform's export holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from bidwell.logs.exports.cells import text_of
from bidwell.logs.exports.vocabulary import (
    headers_for,
    known_headers,
    last_date_beside,
    platform_by_headers,
    platform_named,
    platforms,
)
from bidwell.logs.tables.table import Table, header_currency, plain
from bidwell.logs.tables.text import HEADER_WITHIN
from bidwell.logs.tables.times import DATE_ORDERS
from bidwell.problem.errors import InputError, check_choice

GOALS = ("revenue", "conversions")
MONEY = ("spend", "revenue", "budget")
BY_DAY = "export a report with a row for each day (Google: Segment, Day; Meta: Breakdown, Day; Amazon: Daily)"
# For each role, the lists of the vocabulary that may fill it, best first.
_AT_ANY_LEVEL = {
    "date": ("date", "first_date", "week"),
    "revenue": ("revenue", "any_revenue"),
    "conversions": ("conversions", "results", "any_conversions"),
    **{
        role: (role,)
        for role in (
            *("spend", "currency", "platform", "account", "result_type", "margin", "lead_value"),
            *("results", "clicks", "impression_share"),
        )
    },
}
# What a row can be about, coarsest first. A campaign's budget and status say nothing of its parts.
_BY_LEVEL: dict[str, dict[str, tuple[str, ...]]] = {
    "campaign": {
        "name": ("campaign", "campaign_id"),
        "id": ("campaign_id",),
        "status": ("campaign_status", "status"),
        "delivery": ("status",),
        **{
            role: (role,)
            for role in (
                *("budget", "lifetime_budget", "budget_type", "budget_name", "minimum_budget"),
                *("start", "end", "target_roas", "target_cpa"),
            )
        },
    },
    "ad set": {
        "name": ("ad_set", "ad_set_id"),
        "id": ("ad_set_id",),
        "parent": ("campaign", "campaign_id"),
        "parent_id": ("campaign_id",),
        "status": ("ad_set_status", "status"),
        "delivery": ("campaign_status",),
        "budget": ("ad_set_budget",),
        "lifetime_budget": ("ad_set_lifetime_budget",),
        "budget_type": ("ad_set_budget_type",),
        **{role: (role,) for role in ("minimum_budget", "start", "end")},
    },
    "ad": {"name": ("ad", "ad_id")},
}
# Those that a user may name a column for.
ROLES = (
    *("date", "campaign", "spend", "revenue", "conversions", "budget", "status", "currency"),
    *("id", "platform", "margin", "lead_value", "clicks", "impression_share"),
    *("budget_type", "budget_name", "minimum_budget", "end", "result_type"),
    *(f"{role}_micros" for role in MONEY),
)
_RATIO = (
    r"(?i)(?<![a-z])(?:(?:roas|roi|acos|cp[acm]|rate)(?![a-z])|return on|per (?!day))|/ ?(?:cost|conv|click)"
)
_TO_EXPORT = {
    "date": f"no daily rows were found, as no column is known to give the day; {BY_DAY}",
    "campaign": "no column names a campaign; export the report with Campaign name",
    "spend": "there is no spend column; export the report with Cost, Amount spent or Spend",
    "revenue": "there is no revenue column; export the report with Conv. value, Purchases conversion value "
    "or Sales, or plan for conversions with --goal conversions or --max-cpa",
    "conversions": "there is no conversions column; export the report with Conversions, Results or Orders",
}


class MissingColumnError(InputError):
    """Roles that no known header fills, and the headers that the user may choose from."""

    def __init__(self, message: str, roles: Sequence[str] = (), headers: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.roles = list(roles)
        self.headers = list(headers)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """What one table holds, and where."""

    level: str
    platform: str
    goal: str
    headers: dict[str, str]  # By role.
    chosen: set[str]  # The roles, as in `ROLES`, that the user gave a column of this table.


@dataclass(frozen=True, kw_only=True)
class ExportLayout:
    """What to take from an export, and whatever the file itself leaves open."""

    goal: str | None = None  # Revenue, unless the platform reports none.
    by: str | None = None
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)  # Files may differ.
    decimal: str | None = None
    date_order: str | None = None
    has_lead_values: bool = False  # Then conversions will do, where there is no revenue.

    def __post_init__(self) -> None:
        if self.goal is not None:
            check_choice("goal", self.goal, GOALS)
        for role in self.columns:
            check_choice("the role of a column", role, ROLES)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.date_order is not None:
            check_choice("date_order", self.date_order, DATE_ORDERS)

    @property
    def known(self) -> list[str]:
        """Every header that could matter."""
        return [*known_headers(), *(name for _, name in self._named), *([self.by] if self.by else [])]

    @property
    def amounts(self) -> list[str]:
        """The headers whose cells may be read as plain numbers, if they all are."""
        roles = (*MONEY, "conversions") if self.decimal != "," else ()
        given = [name for role, name in self._named if role.removesuffix("_micros") in roles]
        return [*given, *(name for role in roles for name in headers_for(role))]

    def check_given(self, tables: Sequence[Table]) -> None:
        """A column that the user names applies to the tables that have it, but one of them must."""
        for _, given in self._named:
            if not any(table.find([given]) for table in tables):
                raise InputError(f"{tables[0].source}: there is no column {given!r}. {_listed(tables[0])}")

    def fits(self, table: Table) -> bool:
        """Whether a sheet holds daily rows, and not notes or a summary."""
        names = self._names(table)[1]
        return all(table.find(names[role]) for role in ("date", "name", "spend"))

    def find(self, table: Table) -> Columns:
        if self.by and not table.find([self.by]):
            raise InputError(f"{table.source}: there is no column {self.by!r}. {_listed(table)}")
        level, names = self._names(table)
        # Google repeats some of its lesser columns, and fills the two differently.
        vital = ("date", "name", *MONEY, "conversions")
        headers = {role: found for role in names if (found := table.find(names[role], role in vital))}
        if last_date := table.find(last_date_beside(headers.get("date", "")), unique=False):
            headers["last_date"] = last_date
        # Of "Cost" and "Cost (USD)", the second goes with "Revenue (USD)".
        if currencies := {header_currency(headers.get(role, "")) for role in ("spend", "revenue")} - {""}:
            for role in headers.keys() & set(MONEY):
                if not header_currency(headers[role]):
                    headers[role] = table.find([f"{headers[role]} ({min(currencies)})"]) or headers[role]
        platform = platform_by_headers(table.headers) or platform_named(Path(table.source).name)
        goal = self.goal or "revenue"
        has_no_revenue = self.goal is None and not platforms()[platform].reports_revenue
        if "revenue" not in headers and (has_no_revenue or self.has_lead_values or "lead_value" in headers):
            goal = "conversions"
        if missing := [role for role in ("date", "name", "spend", goal) if role not in headers]:
            raise _no_columns(table, [role.replace("name", "campaign") for role in missing], headers)
        for role in ("spend", goal):
            if role in self._given(table) and re.search(_RATIO, headers[role]):
                raise InputError(
                    f"{table.source}: {headers[role]!r} is a ratio, but {role} must be each day's amount; "
                    f"export the report with {headers_for(role)[1]}, or work the amount out in a new column"
                )
        return Columns(
            level=level, platform=platform, goal=goal, headers=headers, chosen=set(self._given(table))
        )

    @property
    def _named(self) -> list[tuple[str, str]]:
        lists = {role: [names] if isinstance(names, str) else names for role, names in self.columns.items()}
        return [(role, name) for role in lists for name in lists[role]]

    def _given(self, table: Table) -> dict[str, str]:
        return {role: name for role, name in self._named if table.find([name])}

    def _names(self, table: Table) -> tuple[str, dict[str, tuple[str, ...]]]:
        """The level to plan at, and the headers that may fill each role."""
        given = {role.removesuffix("_micros"): (name,) for role, name in self._given(table).items()}
        campaign = given.pop("campaign", None)
        levels = {level: _spelled(roles["name"]) for level, roles in _BY_LEVEL.items()}
        if self.by:
            level = next((each for each in levels if plain(self.by) in map(plain, levels[each])), "group")
            given["name"] = (self.by,)
        elif campaign:
            level = "campaign"
            given["name"] = campaign
        else:
            level = next((each for each in levels if table.find(levels[each])), "campaign")
        lists = _AT_ANY_LEVEL | _BY_LEVEL.get(level, {})
        if level == "campaign" and not _is_by_parts(table):
            # Meta's list of campaigns shows a campaign's own budget under "Ad set budget".
            lists |= {role: (role, f"ad_set_{role}") for role in ("budget", "budget_type")}
        names = {role: _spelled(lists[role]) for role in lists}
        if campaign and plain(campaign[0]) not in map(plain, levels["campaign"]):
            del names["id"]  # The user's column may hold groups of campaigns.
        if "status" in given:
            names.pop("delivery", None)
        return level, names | given


def has_ad_set_budgets(table: Table, platform: str) -> bool:
    """Meta gives such budgets a column of their own, or puts words for an amount: "Using ad set budget"."""
    own, of_ad_sets = (
        text_of(table, table.find(headers_for(role), unique=False)) for role in ("budget", "ad_set_budget")
    )
    if not _is_by_parts(table):
        own = own.fill_null(of_ad_sets)
    elif of_ad_sets.str.contains("[1-9]").any():
        return True
    return platform == "meta" and own.str.contains(r"^\D{5,}$").any()


def _is_by_parts(table: Table) -> bool:
    return table.find(_spelled(("ad_set", "ad_set_id", "ad", "ad_id")), unique=False) is not None


def _spelled(lists: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for each in lists for name in headers_for(each))


def _no_columns(table: Table, roles: list[str], found: dict[str, str]) -> InputError:
    headers = all_headers(table)
    spends = [header for header in headers if re.search(r"(?i)[\W_](?:spend|cost)$|^spend[\W_]", header)]
    if {"campaign", "spend"} <= set(roles) and "date" not in roles and len(spends) > 1:
        return InputError(
            f"{table.source}: each channel's spend has a column of its own ({', '.join(spends[:5])}), "
            "as for a marketing mix model. A plan needs to know what each one earned: give a row for each "
            "campaign and day, with its own spend and its own revenue"
        )
    cause = ". Also, ".join(_TO_EXPORT[role] for role in roles)
    if len(roles) > 2:  # The columns are more likely there, in another language.
        cause = f"the columns for {', '.join(roles)} were not recognised"
    options = " ".join(f"--column {role}=NAME" for role in roles)
    taken = {found.get(role) for role in ("date", "name", "spend", "revenue")}
    free = [header for header in headers if header not in taken]
    return MissingColumnError(
        f"{table.source}: {cause}. {_listed(table)} To use your own names, give {options}", roles, free
    )


def all_headers(table: Table) -> list[str]:
    headers = list(dict.fromkeys(each.split("_duplicated_")[0] for each in (*table.headers, *table.unread)))
    if headers[:1] == ["column_1"]:  # No header was recognised, so it is among the rows.
        top = table.frame.select(table.headers).head(HEADER_WITHIN).cast(pl.String).rows()
        headers = [cell for cell in min(top, key=lambda row: row.count(None), default=()) if cell]
    return headers


def _listed(table: Table) -> str:
    return f"Its columns are: {', '.join(repr(header[:60]) for header in all_headers(table)[:40])}."
