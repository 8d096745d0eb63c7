"""Which column of an ad platform's export holds what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from bidwell.logs.tables.table import Table, plain
from bidwell.logs.tables.text import HEADER_WITHIN
from bidwell.logs.tables.times import DATE_ORDERS
from bidwell.problem.errors import InputError, check_choice

_WINDOWS = (7, 14, 30, 1)  # Amazon names its columns after the days that it waits for a sale.
# What a row can be about, coarsest first.
LEVELS = {
    "campaign": ("Campaign", "Campaign name", "Campaigns", "Campaign ID"),
    "ad set": ("Ad set name", "Ad set", "Ad group", "Ad group name", "Ad set ID", "Ad group ID"),
    "ad": ("Ad name", "Ad", "Ad ID", "Keyword", "Search keyword", "Search term", "Customer search term"),
}
# The names that Google, Meta, Amazon, Microsoft and TikTok use, in order of preference.
NAMES = {
    "date": ("Day", "Date", "Report date", "Time period", "By day", "Reporting starts", "Date start"),
    "spend": ("Spend", "Amount spent", "Cost", "Total cost", "Total spend", "Ad spend", "Spent", "Costs"),
    "revenue": (
        *("Revenue", "Conv. value", "Conversion value", "Conversions value", "Total conv. value"),
        *("Purchases conversion value", "Purchase conversion value", "Website purchases conversion value"),
        *("Sales", "Total sales", "Total revenue", "Purchase value", "Total purchase value"),
        *("Purchase value (website)", "Purchase value (app)", "Total complete payment value"),
        *("All conv. value", "Value"),
        *(name for days in _WINDOWS for name in (f"{days} Day Total Sales", f"sales{days}d")),
    ),
    "conversions": (
        *("Conversions", "Conv.", "Purchases", "Website purchases", "Orders", "Total orders"),
        *(name for days in _WINDOWS for name in (f"{days} Day Total Orders", f"purchases{days}d")),
        *("Purchases (website)", "Complete payment", "Results", "All conv."),
    ),
    "budget": ("Daily budget", "Budget", "Budget amount", "Campaign budget", "Campaign budget amount"),
    "budget_type": ("Budget type", "Campaign budget type"),
    "status": (
        *("Campaign status", "Campaign state", "Campaign delivery"),
        *("Status", "State", "Delivery status", "Primary status"),
    ),
    "currency": ("Currency", "Currency code", "Budget currency", "Account currency"),
    "last_date": ("Reporting ends", "Date stop"),
    "parent": ("Campaign ID",),  # What tells two of the same name apart.
}
_OF_AD_SETS = {
    "budget": ("Ad set budget",),
    "budget_type": ("Ad set budget type",),
    "status": ("Ad set delivery", "Ad group status", "Status", "Delivery status"),
    "parent": LEVELS["campaign"],
}
ROLES = ("date", "campaign", "spend", "revenue", "conversions", "budget", "status", "currency")
GOALS = ("revenue", "conversions")
BY_DAY = "export a report with a row for each day (Google: Segment, Day; Meta: Breakdown, Day; Amazon: Daily)"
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


@dataclass(frozen=True, kw_only=True)
class ExportLayout:
    """What to take from an export, and whatever the file itself leaves open."""

    goal: str = "revenue"
    by: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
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
        groups = (*LEVELS.values(), *NAMES.values(), *_OF_AD_SETS.values(), self.columns.values())
        return [name for names in groups for name in names] + ([self.by] if self.by else [])

    @property
    def amounts(self) -> list[str]:
        """The headers whose cells may be read as plain numbers, if they all are."""
        roles = ("spend", *GOALS, "budget") if self.decimal != "," else ()
        return [name for role in roles for name in self.names(role)]

    def names(self, role: str) -> tuple[str, ...]:
        return (self.columns[role],) if role in self.columns else NAMES[role]

    def fits(self, table: Table) -> bool:
        """Whether a sheet holds daily rows, and not notes or a summary."""
        needed = (self.names("date"), self._level(table)[1], self.names("spend"))
        return all(table.find(names) for names in needed)

    def find(self, table: Table) -> tuple[str, dict[str, str]]:
        """The level to plan at, and the header for each role that the table fills."""
        for given in (self.by, *self.columns.values()):
            if given and not table.find([given]):
                raise InputError(f"{table.source}: there is no column {given!r}. {_listed(table)}")
        level, level_names = self._level(table)
        # A campaign's budget and status say nothing of any other grouping.
        own = {"campaign": {}, "ad set": _OF_AD_SETS}.get(level, dict.fromkeys(_OF_AD_SETS, ()))
        names = NAMES | own | {role: self.names(role) for role in self.columns} | {"name": level_names}
        # Google repeats its currency column, and fills the two differently.
        headers = {role: found for role in names if (found := table.find(names[role], role != "currency"))}
        if missing := [role for role in ("date", "name", "spend", self.goal) if role not in headers]:
            raise _no_columns(table, [role.replace("name", "campaign") for role in missing])
        for role in ("spend", self.goal):
            if re.search(_RATIO, headers[role]):
                raise InputError(
                    f"{table.source}: {headers[role]!r} is a ratio, but {role} must be each day's amount; "
                    f"export the report with {NAMES[role][1]}, or work the amount out in a new column"
                )
        return level, headers

    def _level(self, table: Table) -> tuple[str, tuple[str, ...]]:
        if self.by:
            named = (level for level, names in LEVELS.items() if plain(self.by) in map(plain, names))
            return next(named, "group"), (self.by,)
        if "campaign" in self.columns:
            return "campaign", (self.columns["campaign"],)
        return next(
            ((level, names) for level, names in LEVELS.items() if table.find(names)), ("campaign", ())
        )


def has_ad_set_budgets(table: Table) -> bool:
    """Meta gives such budgets a column of their own, or says "Using ad set budget" in the campaign's."""
    signs = ((_OF_AD_SETS["budget"], r"\d"), (NAMES["budget"], "(?i)ad set"))
    return any(
        table.frame[header].cast(str).str.contains(sign).any()
        for names, sign in signs
        if (header := table.find(names, unique=False))
    )


def _no_columns(table: Table, roles: list[str]) -> InputError:
    cause = ". Also, ".join(_TO_EXPORT[role] for role in roles)
    if len(roles) > 2:  # The columns are more likely there, in another language.
        cause = f"the columns for {', '.join(roles)} were not recognised"
    options = " ".join(f"--column {role}=NAME" for role in roles)
    return InputError(f"{table.source}: {cause}. {_listed(table)} To use your own names, give {options}")


def _listed(table: Table) -> str:
    headers = list(dict.fromkeys(each.split("_duplicated_")[0] for each in (*table.headers, *table.unread)))
    if headers[:1] == ["column_1"]:  # No header was recognised, so it is among the rows.
        top = table.frame.select(table.headers).head(HEADER_WITHIN).rows()
        headers = [str(cell) for cell in min(top, key=lambda row: row.count(None), default=()) if cell]
    return f"Its columns are: {', '.join(repr(header[:60]) for header in headers[:40])}."
