"""A backtest in tables."""

from bidwell.evaluation.backtesting.results import Backtest, StrategyResult
from bidwell.evaluation.backtesting.verdict import is_calibrated, judge, yardstick_of
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.flights.outcomes import Z_90
from bidwell.report.backtest_words import remarks, setting
from bidwell.report.text import Grid, amount, percent, print_parts

LIMITS = {"roi": "ROI floor", "max_bid": "max bid", "supply": "thin traffic", "shared roi": "shared floor"}
MOST_CAMPAIGNS, LONGEST_NAME = 40, 200


def print_backtest(result: Backtest, source: str) -> None:
    print_parts(setting(result, source), *grids(result, MOST_CAMPAIGNS), *remarks(result, MOST_CAMPAIGNS))


def grids(result: Backtest, most_campaigns: int) -> list[Grid]:
    tables = [learned_grid(result, result.one_value) if result.one_value else strategy_grid(result)]
    if any(each.reward_range for each in result.strategies.values()):
        tables.append(bounds_grid(result))
    if not result.one_value and any(each.outcomes for each in result.strategies.values()):
        tables.append(outcome_grid(result))
    return [*tables, campaign_grid(result, most_campaigns)] if result.campaigns else tables


def strategy_grid(result: Backtest) -> Grid:
    rows = [
        _row(each.name, each, judge(result, each).reward, result, _limits_kept(each, result))
        for each in _ranked(result)
    ]
    name, best = _yardstick_name(result), yardstick_of(result)
    rows.append(_row(f"calibrated {name}" if is_calibrated(result) else name, best, best.reward, result))
    if result.clairvoyant and not is_calibrated(result):
        rows.append(_row("clairvoyant", result.clairvoyant, result.clairvoyant.reward, result))
    reward = "Calibrated reward" if is_calibrated(result) else "Reward"
    return Grid(["Strategy", reward, "Of best", "Spend", "ROI", "Limits", "Held back by"], rows, (0, 5, 6))


def learned_grid(result: Backtest, one_value: StrategyResult) -> Grid:
    """With no true values, only realised outcomes can be compared."""
    rows = []
    for each in [*_ranked(result), one_value]:
        margin, cost = Z_90 * (each.realised_error or 0.0), result.terms.surplus * each.spend
        earned = each.reward + cost
        rows.append(
            [
                each.name,
                amount(each.reward),
                f"{amount(max(each.reward - margin, -cost))} to {amount(each.reward + margin)}"
                if margin
                else "–",
                amount(each.spend),
                amount(each.spend / earned if earned else None),
                _limits_kept(each, result),
                "" if each is result.as_logged else _held_back(each),
            ]
        )
    headers = ["Strategy", "Realised", "90% interval", "Spend", "Cost of each", "Limits", "Held back by"]
    return Grid(headers, rows, (0, 5, 6))


def _yardstick_name(result: Backtest) -> str:
    if result.prices and result.prices.wins_only:
        return "best of these wins"
    return "best fixed bids" if result.clairvoyant else "optimum"


def _ranked(result: Backtest) -> list[StrategyResult]:
    ranked = sorted(result.strategies.values(), key=lambda each: -judge(result, each).reward)
    return [*ranked, result.as_logged] if result.as_logged else ranked


def _share(reward: float, result: Backtest) -> str:
    best = yardstick_of(result).reward
    return percent(reward / best if best > 0 and not (result.prices and result.prices.wins_only) else None)


def _row(
    name: str, row: StrategyResult | Optimum, reward: float, result: Backtest, limits: str = ""
) -> list[str]:
    roi, held_back = (
        reward / row.spend if row.spend else None,
        "" if row is result.as_logged else _held_back(row),
    )
    return [name, amount(reward), _share(reward, result), amount(row.spend), amount(roi), limits, held_back]


def bounds_grid(result: Backtest) -> Grid:
    rows = []
    for each in _ranked(result):
        low, high = each.reward_range or (each.reward, each.reward)
        modelled = (each.modelled_reward or 0.0) / each.reward if each.reward > 0 else None
        rows.append([each.name, amount(low), amount(each.reward), amount(high), percent(modelled)])
    if result.prices:
        low, high = result.prices.optimum_range
        rows.append([_yardstick_name(result), amount(low), amount(result.optimum.reward), amount(high), ""])
    return Grid(["Reward", "Worst case", "Estimate", "Best case", "Rests on the model"], rows)


def outcome_grid(result: Backtest) -> Grid:
    """Value as it stood when the flight ended, and the ROI once every conversion was in."""
    rows = []
    for each in _ranked(result):
        known = ["–"] * 5
        if seen := each.outcomes:
            low, high = amount(seen.expected_low), amount(seen.expected_high)
            known = [
                amount(seen.predicted),
                amount(seen.realised),
                f"{seen.conversions:,}",
                amount(seen.expected),
            ]
            known.append(f"{low} to {high}")
        elif each.realised is not None:
            known[0] = amount(each.reward + result.terms.surplus * each.spend)
        final = each.realised / each.spend if each.spend and each.realised is not None else None
        rows.append([each.name, *known, amount(final)])
    headers = [
        "Value won",
        "Predicted",
        "Realised",
        "Conversions",
        "Still expected",
        "90% interval",
        "Final ROI",
    ]
    return Grid(headers, rows)


def campaign_grid(result: Backtest, most: int) -> Grid:
    if result.one_value:
        rows = [
            [name, f"{part.auctions:,}", *(amount(each.reward) for each in with_logged(part))]
            for name, part in largest_campaigns(result, most)
        ]
        return Grid(["Realised by campaign", "Auctions", *(each.name for each in with_logged(result))], rows)
    rows = [
        [name, f"{part.auctions:,}", amount(yardstick_of(part).reward), _held_back(yardstick_of(part))]
        + [_share(judge(part, each).reward, part) for each in with_logged(part)]
        for name, part in largest_campaigns(result, most)
    ]
    names = [each.name for each in with_logged(result)]
    return Grid(["Campaign", "Auctions", "Best reward", "Held back by", *names], rows, (0, 3))


def with_logged(result: Backtest) -> list[StrategyResult]:
    return [*result.strategies.values(), *filter(None, [result.one_value, result.as_logged])]


def largest_campaigns(result: Backtest, most: int) -> list[tuple[str, Backtest]]:
    largest = sorted(result.campaigns.items(), key=lambda item: -_size(item[1]))[:most]
    return [(name[:LONGEST_NAME], part) for name, part in largest]


def _size(campaign: Backtest) -> float:
    return (campaign.one_value or campaign.optimum).reward


def _limits_kept(row: StrategyResult, result: Backtest) -> str:
    verdict = judge(result, row)
    broken = {
        "over budget by": verdict.overspend,
        "reward short of floor by": verdict.roi_shortfall,
        "realised short of floor by": verdict.realised_shortfall,
    }
    return ", ".join(f"{what} {amount(size)}" for what, size in broken.items() if size > 0) or "kept"


def _held_back(result: StrategyResult | Optimum) -> str:
    return LIMITS.get(result.limit, result.limit)
