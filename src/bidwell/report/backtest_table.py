"""A backtest in tables."""

from typing import TypeAlias

from bidwell.evaluation.backtesting.learned import Learned
from bidwell.evaluation.backtesting.results import Backtest, StrategyResult
from bidwell.evaluation.backtesting.verdict import is_calibrated, judge, yardstick_of
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.flights.outcomes import Z_90
from bidwell.report.backtest_answer import (
    DEFAULT,
    answer,
    broken_limits,
    leading,
    outcome_total,
    outcome_words,
)
from bidwell.report.backtest_learned import learned_grids
from bidwell.report.backtest_words import remarks, setting
from bidwell.report.text import Grid, amount, percent, print_parts

LIMITS = {"roi": "ROI floor", "max_bid": "max bid", "supply": "thin traffic", "shared roi": "shared floor"}
MOST_CAMPAIGNS, LONGEST_NAME = 40, 200

Row: TypeAlias = list[str | float | None]


def print_backtest(result: Backtest, source: str) -> None:
    opening, learned = answer(result), learned_by(result)
    print_parts(
        *filter(None, [opening, setting(result, source)]),
        *grids(result, MOST_CAMPAIGNS),
        *(learned_grids(learned) if learned else ()),
        *remarks(result, MOST_CAMPAIGNS),
    )


def learned_by(result: Backtest) -> Learned | None:
    return leading(result).learned if result.strategies else None


def grids(result: Backtest, most_campaigns: int) -> list[Grid]:
    """The first compares the strategies."""
    tables = [realised_grid(result, result.one_value) if result.one_value else strategy_grid(result)]
    if any(each.reward_range for each in result.strategies.values()):
        tables.append(bounds_grid(result))
    if not result.one_value and any(each.outcomes for each in result.strategies.values()):
        tables.append(outcome_grid(result))
    return [*tables, campaign_grid(result, most_campaigns)] if result.campaigns else tables


def strategy_grid(result: Backtest) -> Grid:
    ranked = _ranked(result)
    rows = [
        _row(each.name, each, judge(result, each).reward, result, broken_limits(result, each) or "kept")
        for each in ranked
    ]
    name, best = _yardstick_name(result), yardstick_of(result)
    rows.append(_row(f"calibrated {name}" if is_calibrated(result) else name, best, best.reward, result))
    if result.clairvoyant and not is_calibrated(result):
        rows.append(_row("clairvoyant", result.clairvoyant, result.clairvoyant.reward, result))
    reward = "Calibrated reward" if is_calibrated(result) else "Reward"
    headers = ["Strategy", reward, "Of best", "Spend", "ROI", "Limits", "Held back by"]
    marks = {i: ["yardstick"] for i in range(len(rows))} | _marks(result, ranked)
    return Grid(headers, rows, (0, 5, 6), marks=marks)


def realised_grid(result: Backtest, one_value: StrategyResult) -> Grid:
    """With no true values, only realised outcomes can be compared."""
    words, ranked = outcome_words(result), [*_ranked(result), one_value]
    show = "{:,.0f}".format if words.cost else amount
    rows: list[Row] = []
    for each in ranked:
        total = outcome_total(result, each) / words.worth
        margin = Z_90 * (each.realised_error or 0.0) / words.worth
        ratio = (each.spend / total if words.cost else total / each.spend) if total and each.spend else None
        rows.append(
            [
                each.name,
                show(total) if words.cost else total,
                f"{show(max(total - margin, 0.0))} to {show(total + margin)}" if margin else "–",
                each.spend,
                ratio,
                broken_limits(result, each) or "kept",
                "" if each is result.as_logged else _held_back(each),
            ]
        )
    headers = ["Strategy", words.noun.title(), "90% interval", "Spend", words.cost or "ROI"]
    return Grid([*headers, "Limits", "Held back by"], rows, (0, 5, 6), marks=_marks(result, ranked))


def _marks(result: Backtest, rows: list[StrategyResult]) -> dict[int, list[str]]:
    """The logged bidder had limits of its own, so it is not faulted for passing these."""
    return {
        i: ["ours"] * (each.name == DEFAULT)
        + ["broken"] * (each is not result.as_logged and bool(broken_limits(result, each)))
        for i, each in enumerate(rows)
    }


def _yardstick_name(result: Backtest) -> str:
    if result.prices and result.prices.wins_only:
        return "best of these wins"
    return "best fixed bids" if result.clairvoyant else "optimum"


def _ranked(result: Backtest) -> list[StrategyResult]:
    """By reward, but with all that kept their limits before any that did not."""
    verdicts = {name: judge(result, each) for name, each in result.strategies.items()}
    names = sorted(verdicts, key=lambda name: (not verdicts[name].limits_kept, -verdicts[name].reward))
    ranked = [result.strategies[name] for name in names]
    return [*ranked, result.as_logged] if result.as_logged else ranked


def _share(reward: float, result: Backtest) -> str:
    best = yardstick_of(result).reward
    return percent(reward / best if best > 0 and not (result.prices and result.prices.wins_only) else None)


def _row(name: str, row: StrategyResult | Optimum, reward: float, result: Backtest, limits: str = "") -> Row:
    roi = reward / row.spend if row.spend else None
    held_back = "" if row is result.as_logged else _held_back(row)
    return [name, reward, _share(reward, result), row.spend, roi, limits, held_back]


def bounds_grid(result: Backtest) -> Grid:
    rows: list[Row] = []
    for each in _ranked(result):
        low, high = each.reward_range or (each.reward, each.reward)
        modelled = (each.modelled_reward or 0.0) / each.reward if each.reward > 0 else None
        rows.append([each.name, low, each.reward, high, percent(modelled)])
    if result.prices:
        low, high = result.prices.optimum_range
        rows.append([_yardstick_name(result), low, result.optimum.reward, high, ""])
    headers = ["Reward", "Worst case", "Estimate", "Best case", "Rests on the model"]
    return Grid(headers, rows, title="What the log leaves open")


def outcome_grid(result: Backtest) -> Grid:
    """Value as it stood when the flight ended, and the ROI once every conversion was in."""
    rows: list[Row] = []
    for each in _ranked(result):
        known: Row = [None] * 5
        if seen := each.outcomes:
            interval = f"{amount(seen.expected_low)} to {amount(seen.expected_high)}"
            known = [seen.predicted, seen.realised, f"{seen.conversions:,}", seen.expected, interval]
        elif each.realised is not None:
            known[0] = outcome_total(result, each)
        final = each.realised / each.spend if each.spend and each.realised is not None else None
        rows.append([each.name, *known, final])
    headers = ["Value won", "Predicted", "Realised", "Conversions", "Still expected", "90% interval"]
    return Grid([*headers, "Final ROI"], rows, title="Predictions and outcomes")


def campaign_grid(result: Backtest, most: int) -> Grid:
    parts, rows = largest_campaigns(result, most), list[Row]()
    for name, part in parts:
        if result.one_value:
            cells: Row = [each.reward for each in with_logged(part)]
        else:
            cells = [yardstick_of(part).reward, _held_back(yardstick_of(part))]
            cells += [_share(judge(part, each).reward, part) for each in with_logged(part)]
        rows.append([name, f"{part.auctions:,}", *cells])
    names = [each.name for each in with_logged(result)]
    # A campaign is marked if the strategy that the report is about broke its limits.
    marks = {
        i: ["broken"]
        for i, (_, part) in enumerate(parts)
        if part.strategies and broken_limits(part, leading(part))
    }
    if result.one_value:
        return Grid(["Campaign", "Auctions", *names], rows, title="Realised, by campaign", marks=marks)
    headers = ["Campaign", "Auctions", "Best reward", "Held back by", *names]
    return Grid(headers, rows, (0, 3), "Share of the best, by campaign", marks)


def with_logged(result: Backtest) -> list[StrategyResult]:
    return [*result.strategies.values(), *filter(None, [result.one_value, result.as_logged])]


def largest_campaigns(result: Backtest, most: int) -> list[tuple[str, Backtest]]:
    largest = sorted(result.campaigns.items(), key=lambda item: -_size(item[1]))[:most]
    return [(name[:LONGEST_NAME], part) for name, part in largest]


def _size(campaign: Backtest) -> float:
    return (campaign.one_value or campaign.optimum).reward


def _held_back(result: StrategyResult | Optimum) -> str:
    return LIMITS.get(result.limit, result.limit)
