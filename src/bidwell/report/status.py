"""The live ledger for people: the table of `bidwell status`, and the dashboard."""

from collections.abc import Mapping, Sequence

from bidwell.live.status import Standing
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
            amount(each.held),
            f"{each.impressions:,}",
            amount(each.roi),
            f"{each.conversions:,}",
            amount(each.revenue),
        )
        for each in standings
    ]
    return Grid(headers, rows, left=(0, 1))


def status_notes(standings: Sequence[Standing]) -> list[str]:
    """What needs a person's attention."""
    notes = []
    for each in standings:
        if each.overspend:
            notes.append(f"{each.id} is {amount(each.overspend)} {each.currency} over its budget.")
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


def render_dashboard(standings: Sequence[Standing], no_bids: Mapping[str, int]) -> str:
    commonest = sorted(no_bids.items(), key=lambda pair: -pair[1])
    reasons = Grid(("Reason", "Imps"), [(reason, f"{count:,}") for reason, count in commonest if count])
    return render_page(
        "Bidwell",
        [
            Section("Campaigns", status_notes(standings), [status_grid(standings)]),
            Section("No bids", ["Counted by this server since it started."], [reasons]),
        ],
    )
