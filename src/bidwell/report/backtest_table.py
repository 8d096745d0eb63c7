"""A backtest in words and tables."""

from bidwell.evaluation.optimum import Optimum
from bidwell.evaluation.results import Backtest, StrategyResult
from bidwell.report.text import Grid, amount, percent, print_parts

LIMITS = {"roi": "ROI floor", "max_bid": "max bid", "supply": "thin traffic"}
MOST_CAMPAIGNS, MOST_NOTES = 40, 5


def print_backtest(result: Backtest, source: str) -> None:
    tables = [campaign_grid(result, MOST_CAMPAIGNS)] if result.campaigns else []
    print_parts(setting(result, source), strategy_grid(result), *tables, *remarks(result, MOST_CAMPAIGNS))


def setting(result: Backtest, source: str) -> str:
    terms = result.terms
    campaigns = f" over {len(result.campaigns):,} campaigns" if result.campaigns else ""
    floor = f"ROI floor {amount(terms.min_roi)}" if terms.min_roi else "no ROI floor"
    return (
        f"{result.auctions:,} {terms.auction}-price auctions from {source}, with {result.feedback} feedback. "
        f"Reward is {terms.objective}; budget {amount(terms.budget)}{campaigns}; {floor}."
    )


def strategy_grid(result: Backtest) -> Grid:
    ranked = sorted(result.strategies.values(), key=lambda each: -each.reward)
    rows = [_row(each.name, each, result, _limits_kept(each)) for each in ranked]
    bounds = {"optimum": result.optimum}
    if result.clairvoyant:
        bounds = {"best fixed bids": result.optimum, "clairvoyant": result.clairvoyant}
    rows += [_row(name, bound, result, "") for name, bound in bounds.items()]
    return Grid(["Strategy", "Reward", "Of best", "Spend", "ROI", "Limits", "Held back by"], rows, (0, 5, 6))


def _row(name: str, row: StrategyResult | Optimum, result: Backtest, limits: str) -> list[str]:
    share = row.reward / result.optimum.reward if result.optimum.reward > 0 else None
    return [
        name,
        amount(row.reward),
        percent(share),
        amount(row.spend),
        amount(row.roi),
        limits,
        _held_back(row),
    ]


def campaign_grid(result: Backtest, most: int) -> Grid:
    rows = [
        [name, f"{part.auctions:,}", amount(part.optimum.reward), _held_back(part.optimum)]
        + [percent(each.share_of_optimum) for each in part.strategies.values()]
        for name, part in largest_campaigns(result, most)
    ]
    return Grid(["Campaign", "Auctions", "Best reward", "Held back by", *result.strategies], rows, (0, 3))


def largest_campaigns(result: Backtest, most: int) -> list[tuple[str, Backtest]]:
    return sorted(result.campaigns.items(), key=lambda item: -item[1].optimum.reward)[:most]


def remarks(result: Backtest, most_campaigns: int) -> list[str]:
    lines = list(result.notes[:MOST_NOTES])
    if result.clairvoyant:
        lines.append(
            "At first price, the yardstick is the best fixed bid for each of 20 bands of value, chosen in "
            "hindsight; a bidder that adapts can beat it. The clairvoyant pays exactly each price."
        )
    if len(result.campaigns) > most_campaigns or len(result.notes) > MOST_NOTES:
        lines.append("Only the largest campaigns and the first notes are listed; --json has them all.")
    return lines


def _limits_kept(result: StrategyResult) -> str:
    broken = {"over budget by": result.overspend, "under floor by": result.worst_roi_shortfall}
    return ", ".join(f"{what} {amount(size)}" for what, size in broken.items() if size > 0) or "kept"


def _held_back(result: StrategyResult | Optimum) -> str:
    return LIMITS.get(result.limit, result.limit)
