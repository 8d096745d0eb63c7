"""Each campaign's standing in the ledger, for `bidwell status`, the dashboard and the metrics."""

from dataclasses import dataclass

from bidwell.live.ledger.money import from_nanos, to_nanos
from bidwell.live.settings import CampaignSettings, Settings
from bidwell.live.store.schema import TOTALS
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
    leased: float
    overspend: float
    late: float
    impressions: int
    estimated: int
    reward: float
    roi: float | None
    min_roi: float
    conversions: int
    revenue: float


def read_status(settings: Settings, store: Store, now: float) -> list[Standing]:
    balances = store.balances({campaign.period(now) for campaign in settings.campaigns})
    return [_standing(each, balances.get((each.id, each.period(now))), now) for each in settings.campaigns]


def _standing(campaign: CampaignSettings, stored: dict[str, int] | None, now: float) -> Standing:
    nanos = stored or dict.fromkeys((*TOTALS, "held", "leased"), 0) | {"budget": to_nanos(campaign.amount)}
    reward = nanos["value"] - (nanos["spend"] if campaign.objective == "surplus" else 0)
    return Standing(
        id=campaign.id,
        state=campaign.state(now),
        currency=campaign.currency,
        day=campaign.period(now) or None,
        budget=from_nanos(nanos["budget"]),
        spend=from_nanos(nanos["spend"]),
        held=from_nanos(nanos["held"]),
        leased=from_nanos(nanos["leased"]),
        overspend=from_nanos(max(nanos["spend"] - nanos["budget"], 0)),
        late=from_nanos(nanos["late"]),
        impressions=nanos["impressions"],
        estimated=nanos["estimated"],
        reward=from_nanos(reward),
        roi=reward / nanos["spend"] if nanos["spend"] else None,
        min_roi=campaign.min_roi,
        conversions=nanos["conversions"],
        revenue=from_nanos(nanos["revenue"]),
    )
