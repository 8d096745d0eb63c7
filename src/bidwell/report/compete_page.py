"""A market of competing bidders, in the terminal and as a page."""

import os
from collections.abc import Sequence

import numpy as np

from bidwell.evaluation.competing.results import SETTLED, Competition, Competitor, Replacement
from bidwell.report.page import COLOURS, Chart, Section, colour, line, write_page
from bidwell.report.text import (
    DEFAULT_STRATEGY,
    Answer,
    Cell,
    Grid,
    amount,
    counted,
    percent,
    plus_or_minus,
    print_parts,
    row_marks,
)

MOST_LINES = len(COLOURS)
SPENT = 0.99  # Past this share of its budget, the guard sets a bidder's bids.
YARDSTICK = (
    "Regret is against the most that a bidder could have earned within its limits, had it known the prices "
    "that it faced and had the others not reacted. A multiplier has settled if it stays within "
    f"{SETTLED:.0%} of its mean through the second half."
)


def print_competition(result: Competition, replacements: Sequence[Replacement] = ()) -> None:
    print_parts(_answer(result), *_setting(result))
    for section in (_each_bidder(result), *_replaced(replacements)):
        print_parts(*section.paragraphs, *section.grids)


def write_competition(
    result: Competition, path: str | os.PathLike[str], replacements: Sequence[Replacement] = ()
) -> None:
    opening = Section("", _setting(result), [], _charts(result), _answer(result))
    write_page("Bidwell competition", [opening, *_replaced(replacements), _each_bidder(result)], path)


def _answer(result: Competition) -> Answer:
    count = len(result.bidders)
    broken = sum(not bidder.limits_kept for bidder in result.bidders)
    limits = f"but {broken:,} broke a limit" if broken else "with every limit kept"
    return Answer(
        f"{counted(count, 'bidder')} paid {amount(result.revenue)} and reached "
        f"{percent(result.share_of_best_welfare or 0.0)} of the best liquid welfare, {limits}.",
        f"Liquid welfare is the most that they could pay for what they won: {amount(result.liquid_welfare)}, "
        f"of a possible {amount(result.best_liquid_welfare)}. The multiplier settled for "
        f"{sum(bidder.settled for bidder in result.bidders):,} of {count:,}.",
        warns=broken > 0,
    )


def _setting(result: Competition) -> list[str]:
    rules = result.rules
    slots = counted(len(rules.shares), "slot")
    if len(rules.shares) > 1:
        slots += f" (shares {', '.join(f'{share:g}' for share in rules.shares)})"
    rule = "the next bid down" if result.bidders[0].terms.auction == "second" else "its own bid"
    reserve = f", with a reserve of {rules.reserve:g}" if rules.reserve else ""
    lines = [f"{counted(len(result.values), 'auction')} of {slots}. A winner pays {rule}{reserve}."]
    if any(bidder.terms.hurdle == 0 for bidder in result.bidders):
        lines.append(
            "Welfare takes a bidder with no floor to pay at most its value, though it may spend more."
        )
    return lines


def _each_bidder(result: Competition) -> Section:
    is_mixed = len({bidder.strategy for bidder in result.bidders}) > 1
    marks = {
        i: row_marks(ours=is_mixed and bidder.strategy == DEFAULT_STRATEGY, broken=not bidder.limits_kept)
        for i, bidder in enumerate(result.bidders)
    }
    headers = "Bidder,Strategy,Reward,Regret,Of best,Spend,Budget,ROI,Floor,Wins by slot,Limits,Settled"
    grid = Grid(headers.split(","), list(map(_row, result.bidders)), (0, 1, 10, 11), marks=marks)
    return Section("Each bidder", [YARDSTICK], [grid])


def _row(bidder: Competitor) -> list[Cell]:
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
    method = "What each figure gains when one bidder takes another strategy, on the same auctions."
    if seeds > 1:
        method += f" Means over these auctions and {counted(seeds - 1, 'resample')}, with 95% intervals."
    rows = []
    for each in replacements:
        changes = each.reward, each.spend, each.others_reward, each.revenue, each.liquid_welfare
        rows.append(
            [each.bidder, f"{each.before} to {each.after}", *(plus_or_minus(*change) for change in changes)]
        )
    headers = ["Bidder", "Change", "Its reward", "Its spend", "Others' reward", "Revenue", "Liquid welfare"]
    return [Section("Replacing one bidder", [method], [Grid(headers, rows, (0, 1))])]


def _charts(result: Competition) -> list[Chart]:
    shown, note = result.bidders, ""
    if len(shown) > MOST_LINES:
        shown = sorted(shown, key=lambda bidder: -bidder.spend)[:MOST_LINES]
        note = f" These are the {MOST_LINES} bidders that spent most."
    multipliers, leads = [], []
    for i, bidder in enumerate(shown):
        spent = bidder.spend_so_far / bidder.terms.budget
        paced = np.where(spent < SPENT, bidder.multipliers, np.nan)
        multipliers.append(line(bidder.name, result.times, paced, colour(i)))
        leads.append(line(bidder.name, result.times, spent - result.times / len(result.values), colour(i)))
    return [
        Chart(
            "Multipliers",
            "Auctions",
            "Bid / value",
            multipliers,
            f"Until each budget runs out. Level lines mean that the market has settled.{note}",
            {"yaxis": {"type": "log", "minorloglabels": "complete"}},
        ),
        Chart(
            "Spend ahead of an even pace",
            "Auctions",
            "Share of the budget",
            leads,
            f"A line that ends under 0 was held back by its floor, its cap or the prices.{note}",
            {"yaxis": {"tickformat": ".3~%"}},
        ),
    ]
