"""A backtest in words: what was asked, and what to know before trusting its tables."""

from bidwell.evaluation.backtesting.results import Backtest, Prices, StrategyResult
from bidwell.evaluation.backtesting.verdict import is_calibrated, judge, margin
from bidwell.flights.outcomes import Z_90
from bidwell.logs.layout import RARER_OUTCOMES
from bidwell.logs.log import Reading
from bidwell.logs.tables.table import plain
from bidwell.problem.terms import Terms
from bidwell.report.backtest_answer import ALIKE, action_words
from bidwell.report.text import amount, counted, percent

MOST_NOTES, LONGEST_NOTE = 5, 2000
FEW_AUCTIONS = 200


def per_period(terms: Terms) -> str:
    return "a day" if terms.period == "day" else f"for each {terms.period:,} auctions" if terms.period else ""


def setting(result: Backtest, source: str) -> str:
    terms = result.terms
    reward, floor = terms.objective, _floor(result)
    if words := action_words(result):
        reward = words.noun if words.worth == 1 else f"{words.noun}, worth {amount(words.worth)} each"
        if 0 < terms.min_roi == _highest_floor(result):
            floor = f"a {words.cost} of at most {amount(words.worth / terms.min_roi)}"
    return (
        f"{result.auctions:,} {terms.auction}-price auctions from {source}, with {result.feedback} feedback. "
        f"Reward is {reward}; {_budget(result)}; {floor}."
    )


def _budget(result: Backtest) -> str:
    terms = result.terms
    text = f"budget {amount(terms.budget)} {per_period(terms)}".strip()
    if terms.daily_budget:
        text += f", at most {amount(terms.daily_budget)} a day"
    if terms.renews:
        days = f"{counted(result.periods, 'day')} in {terms.timezone}"
        text += f" ({days if terms.daily else counted(result.periods, 'period')})"
    if result.campaigns:
        text += f" over {counted(len(result.campaigns), 'campaign')}"
    if shared := result.shared:
        text += ", shared" if shared.budget == terms.budget else f", sharing {amount(shared.budget)}"
    if terms.even:
        text += ", evenly by the hour"
    return f"{text}, on {terms.schedule}" if terms.schedule else text


def _floor(result: Backtest) -> str:
    lowest, highest = result.terms.min_roi, _highest_floor(result)
    if not highest:
        return "no ROI floor"
    text = f"ROI floor {amount(lowest)}"
    if highest > lowest:
        text += f" to {amount(highest)}"
    elif lowest < 0.5 and not result.terms.surplus:  # Such values are likely chances, and not money.
        text += f" (a cost of {amount(1 / lowest)} for each unit of value)"
    return f"{text} on realised value" if result.roi_on == "realised" else text


def _highest_floor(result: Backtest) -> float:
    return max(part.terms.min_roi for part in (result, *result.campaigns.values()))


def remarks(result: Backtest, most_campaigns: int) -> list[str]:
    return [*cautions(result), *explanations(result, most_campaigns)]


def cautions(result: Backtest) -> list[str]:
    """What may make the figures mislead."""
    lines = [note[:LONGEST_NOTE] for note in result.notes[:MOST_NOTES]]
    if result.auctions < FEW_AUCTIONS and any(
        each.limit == "own bids" for each in result.strategies.values()
    ):
        lines.append(
            f"{counted(result.auctions, 'auction')} cannot show much: knowing no price, a strategy starts "
            "low, and takes some tens of auctions to find the market. Give a longer log, or a --history."
        )
    if (bias := result.bias) and bias.shown:
        low, high = max(bias.calibration - Z_90 * bias.error, 0), bias.calibration + Z_90 * bias.error
        judged = (
            "Calibrated reward scales every value by that, and so does its yardstick."
            if is_calibrated(result)
            else "The floor was kept on the predictions all the same, as asked."
        )
        lines.append(
            f"Outcomes come to {bias.calibration:.3g} × the values given "
            f"(90% interval {low:.3g} to {high:.3g}). {judged}"
        )
    if not result.one_value and any(_only_seems_short(result, each) for each in result.strategies.values()):
        lines.append("A strategy may seem to miss a floor that it kept on values as outcomes corrected them.")
    if result.reading:
        lines += _on_suspects(result.reading)
    if not result.one_value:
        return lines
    if not any(each.outcomes and each.outcomes.conversions for each in result.strategies.values()):
        lines.append("No outcome of a win arrived before the flight's end, so nothing was learned of values.")
    if result.wins_only:
        lines.append("The log holds only auctions that were won, so each result is a choice among those.")
    unused = {plain(header): header for header in result.reading.unused} if result.reading else {}
    if "weight" in unused:
        lines.append(f"Each row counted as one auction, whatever its {unused['weight']}.")
    if rarer := [header for name, header in unused.items() if name in map(plain, RARER_OUTCOMES)]:
        lines.append(f"To bid for {rarer[0]} instead, add --column outcome={rarer[0]}.")
    return lines


def explanations(result: Backtest, most_campaigns: int) -> list[str]:
    lines = []
    if result.one_value:
        lines += _on_learned_values(result)
    elif result.prices and result.as_logged:
        lines += _on_logged_bids(result, result.prices, result.as_logged)
    if not result.one_value and any(each.outcomes for each in result.strategies.values()):
        lines.append(
            "Realised and still expected are as of the flight's end; the last column counts all outcomes."
        )
    if result.clairvoyant:
        lines.append(
            "At first price, the yardstick is the best fixed bid for each of 20 bands of value, chosen in "
            "hindsight; a bidder that adapts can beat it. The clairvoyant pays exactly each price."
        )
    if result.reading:
        lines += on_columns(result.reading)
    if len(result.campaigns) > most_campaigns or len(result.notes) > MOST_NOTES:
        lines.append("Only the largest campaigns and the first notes are listed; --json has them all.")
    return lines


def _only_seems_short(result: Backtest, row: StrategyResult) -> bool:
    verdict = judge(result, row)
    return verdict.limits_kept and verdict.reward < result.terms.min_roi * row.spend <= row.credited


def _on_suspects(reading: Reading) -> list[str]:
    if not reading.suspects:
        return []
    names = ", ".join(reading.suspects)[:LONGEST_NOTE]
    if reading.suspects[0] in reading.features:
        return [f"These features foretell outcomes so well that they may come after the auction: {names}."]
    return [
        f"Left out, since they foretell results too well to be known before the auction: {names}. "
        "If a live bidder does know one, name every feature with --feature."
    ]


def _on_learned_values(result: Backtest) -> list[str]:
    lines = [
        "The log has no values, so each strategy learned them from the outcomes of its own wins, and there "
        f"is no optimum. One value for all is {next(iter(result.strategies))} without learning by feature."
    ]
    if not result.prices:
        lines.append("If the log holds only auctions that were won, each result is a choice among those.")
    if result.prices and result.prices.known < result.auctions:
        lines.append(
            f"The log gives {percent(result.prices.known / result.auctions)} of the prices. The rest are "
            "modelled, as are the outcomes of lost auctions if it shows none. The intervals allow for that."
        )
    return lines


def on_columns(reading: Reading) -> list[str]:
    units = dict.fromkeys(reading.per_thousand, "per thousand") | dict.fromkeys(
        reading.in_millionths, "in millionths"
    )
    if not reading.unused and not units and "value" in reading.used:
        return []
    used = []
    for role, header in reading.used.items():
        text = role if plain(header) == plain(role) else f"{role} from {header}"
        used.append(f"{text}, {units[role]}" if role in units else text)
    lists = {
        "Columns": "; ".join(used),
        "Features": ", ".join(reading.features),
        "Not used": ", ".join(reading.unused),
    }
    return [" ".join(f"{name}: {listed[:LONGEST_NOTE]}." for name, listed in lists.items() if listed)]


def _on_logged_bids(result: Backtest, prices: Prices, logged: StrategyResult) -> list[str]:
    lines = []
    if prices.known < result.auctions:
        known, capped, unobserved = (
            percent(n / result.auctions) for n in (prices.known, prices.capped, prices.unobserved)
        )
        lines.append(
            f"The logged bidder won {percent(logged.wins / result.auctions)} of the auctions. The log gives "
            f"{known} of the prices, an upper bound for {capped}, and at most a lower bound for "
            f"{unobserved}. Per impression, above {amount(prices.observed_up_to)} prices are unobserved."
        )
        lines.append(
            "A model fills the gaps for the estimate. The worst case replays with each open price at its "
            "upper bound; the best is the most that any bidder could earn at the lower bounds."
        )
        if logged.realised is not None:
            lines.append("If only its wins show outcomes, those of the other auctions are modelled on them.")
    if prices.wins_only:
        where = " for one campaign or more" if result.campaigns else ""
        lines.append(
            f"The log holds only wins{where}, so it cannot show whether a strategy beats the logged bidder: "
            "at its own spend any bidder looks perfect on the auctions that it won. Add those that it lost."
        )
    elif result.strategies:
        lines.append(_verdict(result, logged))
    return lines


def _verdict(result: Backtest, logged: StrategyResult) -> str:
    best = max(result.strategies.values(), key=lambda each: (judge(result, each).limits_kept, each.reward))
    low, high = best.reward_range or (best.reward, best.reward)
    ahead = best.reward > logged.reward
    if (best.spend > (1 + ALIKE) * logged.spend) if ahead else logged.overspend > ALIKE * logged.spend:
        return (
            f"The logged bidder spent {amount(logged.spend)} in all. To compare like with like, "
            "give no budget or period: each campaign then gets what it spent."
        )
    on_values = result.roi_on == "predicted" and logged.reward < result.terms.min_roi * logged.spend
    if (
        not ahead
        and judge(result, best).limits_kept
        and (on_values or judge(result, logged).realised_shortfall)
    ):
        return "The logged bidder earned more, but ended under the ROI floor that the strategies kept."
    versus = f"{best.name} earns {amount(best.reward)} against the logged bidder's {amount(logged.reward)}"
    if low == high:
        return f"{versus}."
    if low > logged.reward or high < logged.reward:
        return f"{versus}, and is {'ahead even in the worst' if ahead else 'behind even in the best'} case."
    if abs(best.reward - logged.reward) > margin(result, best) > 0:
        return f"By the estimate, {versus}, and is {'ahead' if ahead else 'behind'} over its whole interval."
    return f"By the estimate, {versus}. The log alone does not settle which is ahead."
