"""A market of competing bidders, in the terminal and as a page."""

import math
import os
from collections.abc import Sequence

from bidwell.evaluation.comparing.comparison import Interval
from bidwell.evaluation.competing.results import SETTLED, Competition, Competitor, Replacement
from bidwell.report.page import COLOURS, Chart, Section, colour, line, write_page
from bidwell.report.text import Grid, amount, counted, percent, print_parts

DASHES = ("solid", "dash", "dot")
MOST_LINES = len(COLOURS) * len(DASHES)
YARDSTICK = (
    "Regret is against the most that a bidder could have earned within its limits, had it known the prices "
    "that it faced and had the others not reacted. A multiplier has settled if it stays within "
    f"{SETTLED:.0%} of its mean through the second half."
)


def print_competition(result: Competition, replacements: Sequence[Replacement] = ()) -> None:
    for section in (_market(result), *_replaced(replacements)):
        print_parts(*section.paragraphs, *section.grids)


def write_competition(
    result: Competition, path: str | os.PathLike[str], replacements: Sequence[Replacement] = ()
) -> None:
    write_page("Bidwell competition", [_market(result), *_replaced(replacements), _over_time(result)], path)


def _market(result: Competition) -> Section:
    rules, terms = result.rules, result.bidders[0].terms
    slots = counted(len(rules.shares), "slot")
    if len(rules.shares) > 1:
        slots += f" (shares {', '.join(f'{share:g}' for share in rules.shares)})"
    rule = "the next bid down" if terms.auction == "second" else "its own bid"
    reserve = f", with a reserve of {rules.reserve:g}" if rules.reserve else ""
    no_floor = any(bidder.terms.hurdle == 0 for bidder in result.bidders)
    paragraphs = [
        f"{counted(len(result.bidders), 'bidder')} in {counted(len(result.values), 'auction')} of {slots}. "
        f"A winner pays {rule}{reserve}.",
        f"The seller's revenue is {amount(result.revenue)}. Liquid welfare, the most that the bidders could "
        f"pay for what they won, is {amount(result.liquid_welfare)}: "
        f"{percent(result.share_of_best_welfare)} of the optimum, {amount(result.best_liquid_welfare)}."
        + " It takes a bidder with no floor to pay at most its value, though it may spend more."
        * no_floor,
        YARDSTICK,
    ]
    headers = "Bidder,Strategy,Reward,Regret,Of best,Spend,Budget,ROI,Floor,Wins by slot,Limits,Settled"
    marks = {row: ["broken"] for row, bidder in enumerate(result.bidders) if not bidder.limits_kept}
    grid = Grid(headers.split(","), list(map(_row, result.bidders)), (0, 1, 10, 11), marks=marks)
    return Section("", paragraphs, [grid])


def _row(bidder: Competitor) -> list[str | float | None]:
    return [
        bidder.name,
        bidder.strategy,
        bidder.reward,
        bidder.regret,
        percent(bidder.share_of_optimum),
        bidder.spend,
        bidder.terms.budget,
        bidder.roi,
        bidder.terms.min_roi or None,
        " / ".join(f"{wins:,}" for wins in bidder.wins),
        "kept" if bidder.limits_kept else "broken",
        "yes" if bidder.settled else "no",
    ]


def _replaced(replacements: Sequence[Replacement]) -> list[Section]:
    if not replacements:
        return []
    seeds = replacements[0].seeds
    method = "What changes when one bidder takes another strategy, on the same auctions."
    if seeds > 1:
        method += f" Means over these auctions and {counted(seeds - 1, 'resample')}, with 95% intervals."
    rows = [
        [
            each.bidder,
            f"{each.before} to {each.after}",
            *map(_change, (each.reward, each.spend, each.others_reward, each.revenue, each.liquid_welfare)),
        ]
        for each in replacements
    ]
    headers = ["Bidder", "Change", "Its reward", "Its spend", "Others' reward", "Revenue", "Liquid welfare"]
    return [Section("Replacing one bidder", [method], [Grid(headers, rows, (0, 1))])]


def _change(change: Interval) -> str:
    mean = "+" * (change.mean > 0) + amount(change.mean)
    return mean if math.isnan(change.high) else f"{mean} ± {amount(change.high - change.mean)}"


def _over_time(result: Competition) -> Section:
    shown = result.bidders
    if len(shown) > MOST_LINES:
        shown = sorted(shown, key=lambda bidder: -bidder.spend)[:MOST_LINES]
    multipliers, spend = [], []
    for i, bidder in enumerate(shown):
        look = colour(i), DASHES[i // len(COLOURS)]
        multipliers.append(line(bidder.name, result.times, bidder.multipliers, *look))
        spend.append(line(bidder.name, result.times, bidder.spend_so_far / bidder.terms.budget, *look))
    charts = [
        Chart(
            "Multipliers",
            "Auctions",
            "Bid / value",
            multipliers,
            "The bids placed over the values on offer. Level lines mean that the market has settled.",
            {"yaxis": {"type": "log", "minorloglabels": "complete"}},
        ),
        Chart(
            "Spend",
            "Auctions",
            "Share of the budget",
            spend,
            "A line that ends under 100% was held back by its floor, its cap or the prices.",
            {"yaxis": {"tickformat": ".0%"}},
        ),
    ]
    notes = [f"The {MOST_LINES} bidders that spent most."] * (len(shown) < len(result.bidders))
    return Section("Over time", notes, [], charts)
