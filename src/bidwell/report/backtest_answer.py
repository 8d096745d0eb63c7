"""A backtest's opening words: what Bidwell's strategy earned, against what, and whether the limits held."""

import math
from typing import NamedTuple

from bidwell.evaluation.backtesting.results import Backtest, StrategyResult
from bidwell.evaluation.backtesting.verdict import judge, margin, yardstick_of
from bidwell.logs.layout import CONVERSIONS, NAMES
from bidwell.logs.log import Reading
from bidwell.logs.tables.table import plain
from bidwell.report.text import DEFAULT_STRATEGY, Answer, amount, counted, first_few, introduced, percent

MOST_NAMED = 4
ALIKE = 0.05  # Spends this close can be compared.


class OutcomeWords(NamedTuple):
    """What to call outcomes, or the actions that values predict."""

    noun: str
    cost: str  # The name of the cost of one; empty if they are amounts and not counts.
    worth: float = 1.0  # Of one.


def named_outcomes(reading: Reading | None) -> OutcomeWords | None:
    for noun, cost, headers in ("clicks", "CPC", NAMES["click"]), ("conversions", "CPA", CONVERSIONS):
        if reading and plain(reading.used.get("outcome", "")) in map(plain, headers):
            return OutcomeWords(noun, cost, reading.value_per_click)
    return None


def expected_actions(min_roi: float, max_cpa: float) -> OutcomeWords:
    return OutcomeWords("expected actions", "CPA", min_roi * max_cpa)


def action_words(result: Backtest) -> OutcomeWords | None:
    """The words for a reward that counts actions, which is shown by their cost and not by ROI."""
    if result.terms.surplus:
        return None
    if result.one_value:
        return words if (words := outcome_words(result)).cost else None
    return expected_actions(result.terms.min_roi, result.max_cpa) if result.max_cpa else None


def roi_or_cost(words: OutcomeWords | None, reward: float | None, spend: float) -> float | None:
    if reward is None or not spend:
        return None
    if not words:
        return reward / spend
    return words.worth * spend / reward if reward else None


def outcome_words(result: Backtest) -> OutcomeWords:
    if words := named_outcomes(result.reading):
        return words
    seen = [each.outcomes for each in result.strategies.values() if each.outcomes]
    are_counts = all(each.realised == each.conversions for each in seen)
    return OutcomeWords("outcomes", "CPA") if are_counts else OutcomeWords("revenue", "")


def outcome_total(result: Backtest, row: StrategyResult) -> float:
    return row.reward + result.terms.surplus * row.spend


def leading(result: Backtest) -> StrategyResult:
    """The strategy that the report is about."""
    return result.strategies.get(DEFAULT_STRATEGY) or next(iter(result.strategies.values()))


def bidders(result: Backtest) -> list[StrategyResult]:
    """The strategies; then one value for all and the logged bidder, where they apply."""
    return [*result.strategies.values(), *filter(None, [result.one_value, result.as_logged])]


def answer(result: Backtest) -> Answer | None:
    if not result.strategies:
        return None
    ours = leading(result)
    earned, against = _by_outcomes(result, ours) if result.one_value else _by_values(result, ours)
    against += _beside_logged(result, ours)
    broken = broken_limits(result, ours)
    limits = "both limits" if result.terms.min_roi else "its budget"
    held = f"but broke a limit: {broken}" if broken else f"and kept {limits}"
    breakers = [
        each.name for each in result.strategies.values() if each is not ours and broken_limits(result, each)
    ]
    if breakers:
        against.append(f"A limit was broken by {first_few(breakers, MOST_NAMED)}.")
    return Answer(f"{introduced(ours.name)} {earned}, {held}.", " ".join(against), warns=bool(broken))


def broken_limits(result: Backtest, row: StrategyResult) -> str:
    verdict = judge(result, row)
    sizes = {"over budget by": verdict.overspend, "reward short of floor by": verdict.roi_shortfall}
    broken = [f"{what} {amount(size)}" for what, size in sizes.items() if size > 0]
    if verdict.realised_shortfall > 0:
        broken.append(_under_floor(result, row, verdict.realised_shortfall))
    return ", ".join(broken)


def _under_floor(result: Backtest, row: StrategyResult, shortfall: float) -> str:
    roi, floor = (row.realised or 0.0) / row.spend, result.terms.min_roi
    parts = result.campaigns.values()
    # The total may keep a floor that some of them broke.
    if len(parts) > 1 and (under := sum(_fell_short(part, row.name) for part in parts)):
        return f"realised ROI under the floor in {under:,} of {len(parts):,} campaigns"
    if roi >= floor:
        return f"realised reward short of a shared floor by {amount(shortfall)}"
    if words := action_words(result):
        cost, limit = f"realised {words.cost}", amount(words.worth / floor)
        return f"{cost} {amount(words.worth / roi)} over {limit}" if roi > 0 else "spent with no outcome"
    return f"realised ROI {amount(roi)} under {amount(floor)}"


def _fell_short(campaign: Backtest, name: str) -> bool:
    return any(row.name == name and judge(campaign, row).realised_shortfall for row in bidders(campaign))


def _by_values(result: Backtest, ours: StrategyResult) -> tuple[str, list[str]]:
    reward, best = judge(result, ours).reward, yardstick_of(result).reward
    earned = f"earned {amount(reward)} for {amount(ours.spend)}"
    if (words := action_words(result)) and reward > 0:
        earned = f"won {amount(reward / words.worth)} {words.noun} for {amount(ours.spend)}"
        earned += f", at a {words.cost} of {amount(roi_or_cost(words, reward, ours.spend))}"
    if best > 0 and not result.wins_only:
        yardstick = "fixed bids in hindsight" if result.clairvoyant else "possible"
        earned += f", {percent(reward / best)} of the best {yardstick}"
    rivals = [each for each in result.strategies.values() if each is not ours]
    if not (sound := [each for each in rivals if not broken_limits(result, each)]):
        return earned, []
    rival = max(sound, key=lambda each: judge(result, each).reward)
    which = ", the best of the others" if len(rivals) > 1 else ""
    if len(sound) < len(rivals):
        which += " within the limits"
    gap, doubt = _beside(reward, judge(result, rival).reward), _doubt(result, ours, rival)
    return earned, [f"That is {gap} {rival.name}{_if_unlike(ours, rival)}{which}{doubt}."]


def _by_outcomes(result: Backtest, ours: StrategyResult) -> tuple[str, list[str]]:
    words, total = outcome_words(result), outcome_total(result, ours)
    count = total / words.worth
    won = counted(round(count), words.noun.removesuffix("s")) if words.cost else f"{amount(total)} of revenue"
    earned = f"won {won} for {amount(ours.spend)}"
    if total and ours.spend:
        cost = f"a {words.cost} of {amount(ours.spend / count)}"
        earned += f", at {cost if words.cost else f'an ROI of {amount(total / ours.spend)}'}"
    against = []
    if plain_result := result.one_value:
        other = outcome_total(result, plain_result)
        spent, doubt = _if_unlike(ours, plain_result), _doubt(result, ours, plain_result)
        against.append(f"That is {_beside(total, other)} with one value for all{spent}{doubt}.")
    return earned, against


def _beside_logged(result: Backtest, ours: StrategyResult) -> list[str]:
    logged = result.as_logged
    if not (logged and logged.spend and logged.reward > 0):
        return []
    if result.wins_only and not result.one_value:  # It would look perfect.
        return []
    noun = outcome_words(result).noun if result.one_value and not result.terms.surplus else "reward"
    shares = percent(ours.reward / logged.reward), percent(ours.spend / logged.spend)
    broke = "" if judge(result, logged).limits_kept else " The logged bidder broke these limits."
    low, high = (max(ours.reward + side * margin(result, ours), 0.0) / logged.reward for side in (-1, 1))
    if ours.model_error and high - low > 0.01:
        noun += f" (90% interval {low:.0%} to {high:.0%})"
    return [f"It is {shares[0]} of the logged {noun}, for {shares[1]} of the logged spend.{broke}"]


def _doubt(result: Backtest, ours: StrategyResult, other: StrategyResult) -> str:
    cause = "chance or the log's gaps" if ours.model_error else "chance"
    is_close = 0 < abs(ours.reward - other.reward) < margin(result, ours, other)
    return f", which {cause} could explain" if is_close else ""


def _if_unlike(ours: StrategyResult, other: StrategyResult) -> str:
    alike = math.isclose(ours.spend, other.spend, rel_tol=ALIKE)
    return "" if alike else f" (which spent {amount(other.spend)})"


def _beside(ours: float, theirs: float) -> str:
    if math.isclose(ours, theirs, rel_tol=5e-4):
        return "the same as"
    gap = percent(abs(ours / theirs - 1)) if theirs > 0 else amount(abs(ours - theirs))
    return f"{gap} {'more' if ours > theirs else 'less'} than"
