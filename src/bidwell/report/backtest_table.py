"""A backtest in tables."""

from bidwell.evaluation.backtesting.learned import Learned
from bidwell.evaluation.backtesting.results import Backtest, StrategyResult
from bidwell.evaluation.backtesting.verdict import is_calibrated, judge, margin, yardstick_of
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.report.backtest_answer import (
    action_words,
    answer,
    bidders,
    broken_limits,
    leading,
    outcome_total,
    outcome_words,
    roi_or_cost,
)
from bidwell.report.backtest_learned import learned_grids
from bidwell.report.backtest_words import remarks, setting
from bidwell.report.text import DEFAULT_STRATEGY, Cell, Grid, Pair, percent, print_parts, row_marks

LIMITS = {"roi": "ROI floor", "max_bid": "max bid", "supply": "thin traffic", "shared roi": "shared floor"}
MOST_CAMPAIGNS, LONGEST_NAME = 40, 200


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
    tables = [_realised_grid(result, result.one_value) if result.one_value else _strategy_grid(result)]
    if any(each.reward_range for each in result.strategies.values()):
        tables.append(_bounds_grid(result))
    if not result.one_value and any(each.outcomes for each in result.strategies.values()):
        tables.append(_outcome_grid(result))
    return [*tables, _campaign_grid(result, most_campaigns)] if result.campaigns else tables


def _strategy_grid(result: Backtest) -> Grid:
    def row(name: str, each: StrategyResult | Optimum, reward: float, limits: str = "") -> list[Cell]:
        roi = roi_or_cost(words, reward, each.spend)
        return [name, reward, _share(reward, result), each.spend, roi, limits, _held_back(result, each)]

    ranked, words = _ranked(result), action_words(result)
    rows = [
        row(each.name, each, judge(result, each).reward, broken_limits(result, each) or "kept")
        for each in ranked
    ]
    name, best = _yardstick_name(result), yardstick_of(result)
    rows.append(row(f"calibrated {name}" if is_calibrated(result) else name, best, best.reward))
    if result.clairvoyant and not is_calibrated(result):
        rows.append(row("clairvoyant", result.clairvoyant, result.clairvoyant.reward))
    reward = "Calibrated reward" if is_calibrated(result) else "Reward"
    headers = [
        "Strategy",
        reward,
        "Of best",
        "Spend",
        words.cost if words else "ROI",
        "Limits",
        "Held back by",
    ]
    marks = {i: ["yardstick"] for i in range(len(rows))} | _marks(result, ranked)
    return Grid(headers, rows, (0, 5, 6), marks=marks)


def _realised_grid(result: Backtest, one_value: StrategyResult) -> Grid:
    """With no true values, only realised outcomes can be compared."""
    words, ranked = outcome_words(result), [*_ranked(result), one_value]
    rows = []
    for each in ranked:
        total = outcome_total(result, each) / words.worth
        half = margin(result, each) / words.worth
        low, high = max(total - half, 0.0), total + half
        won: Cell = f"{total:,.0f}" if words.cost else total
        interval = f"{low:,.0f} to {high:,.0f}" if words.cost else Pair(low, "to", high)
        ratio = roi_or_cost(words if words.cost else None, outcome_total(result, each), each.spend)
        limits = broken_limits(result, each) or "kept", _held_back(result, each)
        rows.append([each.name, won, interval if half else None, each.spend, ratio, *limits])
    headers = ["Strategy", words.noun.title(), "90% interval", "Spend", words.cost or "ROI"]
    return Grid([*headers, "Limits", "Held back by"], rows, (0, 5, 6), marks=_marks(result, ranked))


def _bounds_grid(result: Backtest) -> Grid:
    rows: list[list[Cell]] = []
    for each in _ranked(result):
        low, high = each.reward_range or (each.reward, each.reward)
        modelled = (each.modelled_reward or 0.0) / each.reward if each.reward > 0 else None
        half = margin(result, each)
        interval = Pair(max(each.reward - half, low), "to", min(each.reward + half, high)) if half else None
        rows.append([each.name, low, each.reward, interval, high, percent(modelled)])
    if result.prices:
        low, high = result.prices.optimum_range
        rows.append([_yardstick_name(result), low, result.optimum.reward, None, high, ""])
    headers = ["Strategy", "Worst case", "Estimate", "90% interval", "Best case", "Rests on the model"]
    return Grid(headers, rows, title="What the log leaves open, in reward")


def _outcome_grid(result: Backtest) -> Grid:
    """Value as it stood when the flight ended, and the ROI once every conversion was in."""
    rows, words = [], action_words(result)
    for each in _ranked(result):
        known: list[Cell] = [None] * 5
        if seen := each.outcomes:
            interval = Pair(seen.expected_low, "to", seen.expected_high)
            known = [seen.predicted, seen.realised, f"{seen.conversions:,}", seen.expected, interval]
        elif each.realised is not None:
            known[:2] = outcome_total(result, each), each.realised + result.terms.surplus * each.spend
        rows.append([each.name, *known, roi_or_cost(words, each.realised, each.spend)])
    headers = ["Strategy", "Predicted", "Realised", "Conversions", "Still expected", "90% interval"]
    final = f"Final {words.cost if words else 'ROI'}"
    return Grid([*headers, final], rows, title="The value won: predictions and outcomes")


def _campaign_grid(result: Backtest, most: int) -> Grid:
    """A campaign is marked if the strategy that the report is about broke its limits."""
    rows, marks = [], {}
    for i, (name, part) in enumerate(largest_campaigns(result, most)):
        cells: list[Cell] = [each.reward for each in bidders(part)]
        if not result.one_value:
            cells = [yardstick_of(part).reward, _held_back(part, yardstick_of(part))]
            for each in bidders(part):
                share = _share(judge(part, each).reward, part)
                cells.append(share if judge(part, each).limits_kept else f"✗ {share}")
        rows.append([name, f"{part.auctions:,}", *cells])
        marks[i] = row_marks(
            ours=False, broken=bool(part.strategies) and not judge(part, leading(part)).limits_kept
        )
    names = [each.name for each in bidders(result)]
    if result.one_value:
        return Grid(["Campaign", "Auctions", *names], rows, title="Realised, by campaign", marks=marks)
    headers = ["Campaign", "Auctions", "Best reward", "Held back by", *names]
    return Grid(headers, rows, (0, 3), "Share of the best, by campaign (✗ broke a limit)", marks)


def largest_campaigns(result: Backtest, most: int) -> list[tuple[str, Backtest]]:
    parts = sorted(result.campaigns.items(), key=lambda item: -(item[1].one_value or item[1].optimum).reward)
    return [(name[:LONGEST_NAME], part) for name, part in parts[:most]]


def _ranked(result: Backtest) -> list[StrategyResult]:
    """Those that kept their limits, by reward; then the rest, by how little they broke them."""

    def place(each: StrategyResult) -> tuple[float, float]:
        verdict = judge(result, each)
        return verdict.overspend + verdict.roi_shortfall + verdict.realised_shortfall, -verdict.reward

    ranked = sorted(result.strategies.values(), key=place)
    return [*ranked, result.as_logged] if result.as_logged else ranked


def _marks(result: Backtest, rows: list[StrategyResult]) -> dict[int, list[str]]:
    return {
        i: row_marks(ours=each.name == DEFAULT_STRATEGY, broken=not judge(result, each).limits_kept)
        for i, each in enumerate(rows)
    }


def _yardstick_name(result: Backtest) -> str:
    if result.wins_only:
        return "best of these wins"
    return "best fixed bids" if result.clairvoyant else "optimum"


def _share(reward: float, result: Backtest) -> str:
    best = yardstick_of(result).reward
    return percent(reward / best if best > 0 and not result.wins_only else None)


def _held_back(result: Backtest, row: StrategyResult | Optimum) -> str:
    return "" if row is result.as_logged else LIMITS.get(row.limit, row.limit)
