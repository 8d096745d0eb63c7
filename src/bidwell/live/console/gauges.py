"""The metrics that come from the store. Every server that shares one reports the same."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bidwell.live.console.diagnosis import reasons_in
from bidwell.live.console.overview import FUNNEL, Overviews

OF_STANDING = (
    "budget", "spend", "held", "unbilled", "in_doubt", "silent", "overspend", "late", "reward", "impressions",
    "clicks", "conversions", "revenue", "min_roi",
)  # fmt: skip
PACE = {
    "paced": ("spend", "The spend against its budget: its group's, if it has only a shared one"),
    "expected": ("expected", "What that should be by now"),
    "projected": ("projected", "Where that will end at its recent rate"),
}


def stored_metrics(overviews: Overviews) -> Iterator[Metric]:
    overview = overviews.read()
    raised = GaugeMetricFamily("bidwell_alerts", "How often each was seen", labels=["kind", "subject"])
    for alert in overview.alerts:
        raised.add_metric([alert.kind, alert.subject], alert.count)
    yield raised

    rows = {row.standing.id: row for row in overview.campaigns}
    gauges = [
        (name, f"The ledger's {name}", [getattr(row.standing, name) for row in rows.values()])
        for name in OF_STANDING
    ]
    gauges += [
        ("running", "Whether it may bid now", [row.standing.state == "running" for row in rows.values()]),
        *(
            (f"{name}_spend", text, [row.pace[key] for row in rows.values()])
            for name, (key, text) in PACE.items()
        ),
    ]
    for name, text, values in gauges:
        gauge = GaugeMetricFamily(f"bidwell_campaign_{name}", text, labels=["campaign"])
        for campaign, value in zip(rows, values, strict=True):
            gauge.add_metric([campaign], value)
        yield gauge

    totals = overviews.totals()
    funnel = CounterMetricFamily(
        "bidwell_campaign_funnel", "Imps that came this far", labels=["campaign", "stage"]
    )
    no_bids = CounterMetricFamily(
        "bidwell_campaign_no_bids", "Imps without its bid", labels=["campaign", "reason"]
    )
    for campaign in rows:
        for stage in FUNNEL:
            funnel.add_metric([campaign, stage], totals[campaign][stage])
        for reason, count in reasons_in(totals[campaign]).items():
            no_bids.add_metric([campaign, reason], count)
    yield from (funnel, no_bids)
