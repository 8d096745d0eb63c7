"""The live ledger for people: the table of `bidwell status`, and the dashboard."""

from collections.abc import Mapping, Sequence

from bidwell.live.status import ShownAlert, Standing
from bidwell.report.page import Section, render_page
from bidwell.report.text import Grid, amount, percent


def status_grid(standings: Sequence[Standing]) -> Grid:
    headers = (
        "Campaign",
        "State",
        "Budget",
        "Spend",
        "Used",
        "Held",
        "Impressions",
        "ROI",
        "Clicks",
        "Conversions",
        "Revenue",
    )
    rows = [
        (
            each.id,
            each.state,
            f"{amount(each.budget)} {each.currency}{' a day' if each.day else ''}",
            amount(each.spend),
            percent(each.spend / each.budget if each.budget else None),
            amount(each.held + each.in_doubt + each.silent),
            f"{each.impressions:,}",
            _return_on(each),
            f"{each.clicks:,}",
            f"{each.conversions:,}",
            amount(each.revenue),
        )
        for each in standings
    ]
    return Grid(headers, rows, left=(0, 1))


def status_notes(standings: Sequence[Standing], alerts: Sequence[ShownAlert]) -> list[str]:
    """What needs a person's attention."""
    notes = [f"{alert.message} (Last seen {alert.last_seen}.)" for alert in alerts]
    for each in standings:
        if each.overspend:
            notes.append(f"{each.id} is {amount(each.overspend)} {each.currency} over its budget.")
        if each.unbilled:
            notes.append(
                f"{each.id} holds {amount(each.unbilled)} {each.currency} for wins that got no bill."
            )
        if each.late:
            late = f"{amount(each.late)} {each.currency}"
            notes.append(
                f"{each.id} was billed {late} later than the exchange's stated times, or after a loss."
            )
        if each.estimated:
            notes.append(
                f"{each.id} has {each.estimated:,} bills without a usable price, booked at their bids."
            )
    return notes


def render_dashboard(
    standings: Sequence[Standing], alerts: Sequence[ShownAlert], no_bids: Mapping[str, int]
) -> str:
    commonest = sorted(no_bids.items(), key=lambda pair: -pair[1])
    reasons = Grid(("Reason", "Imps"), [(reason, f"{count:,}") for reason, count in commonest if count])
    return render_page(
        "Bidwell",
        [
            Section("Campaigns", status_notes(standings, alerts), [status_grid(standings)]),
            Section("No bids", ["Counted by this server since it started."], [reasons]),
        ],
    )


def _return_on(standing: Standing) -> str:
    """The credited ROI or, where values count actions, the cost of each that is expected."""
    if standing.goal == "revenue" or not standing.roi:
        return amount(standing.roi)
    return f"{amount(1 / standing.roi)} {'CPC' if standing.goal == 'clicks' else 'CPA'}"
