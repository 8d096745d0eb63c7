"""Each campaign's standing in the ledger, and the alerts, for `bidwell status`, the dashboard and metrics."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from bidwell.live.ledger.money import from_nanos, to_nanos
from bidwell.live.settings import CampaignSettings, Settings
from bidwell.live.store.store import Store


@dataclass(frozen=True)
class Standing:
    """Under a daily budget, the figures are today's."""

    id: str
    state: str
    currency: str
    day: str | None
    budget: float
    spend: float
    held: float
    unbilled: float
    in_doubt: float
    silent: float
    leased: float
    overspend: float
    late: float
    impressions: int
    estimated: int
    goal: str
    reward: float
    roi: float | None
    min_roi: float
    clicks: int
    conversions: int
    revenue: float


@dataclass(frozen=True)
class ShownAlert:
    kind: str
    subject: str
    count: int
    last_seen: str
    message: str


def read_status(settings: Settings, store: Store, now: float) -> list[Standing]:
    balances = store.balances({campaign.period(now) for campaign in settings.campaigns})
    return [_standing(each, balances.get((each.id, each.period(now))), now) for each in settings.campaigns]


def read_alerts(store: Store) -> list[ShownAlert]:
    return [
        ShownAlert(
            kind=alert.kind,
            subject=alert.subject,
            count=alert.count,
            last_seen=datetime.fromtimestamp(seen, UTC).isoformat(timespec="seconds"),
            message=alert.message,
        )
        for alert, seen in store.alerts()
    ]


def warnings_on(standing: Standing) -> list[str]:
    """What the ledger shows that needs a person's attention. Each follows the campaign's name."""
    amounts = (
        (standing.overspend, "is {} over its budget."),
        (standing.unbilled, "holds {} for wins that got no bill."),
        (standing.late, "was billed {} later than the exchange's stated times, or after a loss."),
    )
    warnings = [
        text.format(f"{amount:,.{2 if amount >= 1 else 6}f} {standing.currency}")
        for amount, text in amounts
        if amount
    ]
    if standing.estimated:
        warnings.append(f"has {standing.estimated:,} bills without a usable price, booked at their bids.")
    return warnings


def _standing(campaign: CampaignSettings, stored: dict[str, int] | None, now: float) -> Standing:
    totals = Counter(stored or {"budget": to_nanos(campaign.amount)})
    reward_nanos = totals["value"] - (totals["spend"] if campaign.objective == "surplus" else 0)
    return Standing(
        id=campaign.id,
        state=campaign.state(now),
        currency=campaign.currency,
        day=campaign.period(now) or None,
        budget=from_nanos(totals["budget"]),
        spend=from_nanos(totals["spend"]),
        held=from_nanos(totals["held"] + totals["unbilled"]),
        unbilled=from_nanos(totals["unbilled"]),
        in_doubt=from_nanos(totals["in_doubt"]),
        silent=from_nanos(totals["silent"]),
        leased=from_nanos(totals["leased"]),
        overspend=from_nanos(max(totals["spend"] - totals["budget"], 0)),
        late=from_nanos(totals["late"]),
        impressions=totals["impressions"],
        estimated=totals["estimated"],
        goal=campaign.goal,
        reward=from_nanos(reward_nanos),
        roi=reward_nanos / totals["spend"] if totals["spend"] else None,
        min_roi=campaign.min_roi,
        clicks=totals["clicks"],
        conversions=totals["conversions"],
        revenue=from_nanos(totals["revenue"]),
    )
