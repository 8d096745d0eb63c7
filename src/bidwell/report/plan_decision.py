"""What a plan decides, in a marketer's words and currency: the gain, then each change with its reason."""

import re
from dataclasses import dataclass

from bidwell.logs.exports.currencies import SIGNS
from bidwell.logs.exports.vocabulary import platforms
from bidwell.planning.learning.noise import RANGE
from bidwell.planning.results import CampaignPlan, Gain, Plan
from bidwell.report.page import render

NO_BREAK_SPACE = "\u00a0"
# Other currencies are shown by their codes.
_PREFIXES = {code: SIGNS[code][0] for code in ("EUR", "GBP", "INR", "KRW", "BRL", "AUD", "CAD", "NZD")}
_PREFIXES |= {"USD": "$", "$": "$", "JPY": "¥", "¥": "¥", "": ""}


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    detail: str
    warns: bool = False


@dataclass(frozen=True, kw_only=True)
class Listed:
    name: str
    place: str  # Its platform and ID.
    change: str
    other_way: str  # To make the same change.
    direction: str  # "up", "down" or "".
    spend: str
    reason: str
    evidence: str


def money(number: float, currency: str, *, signed: bool = False, cents: bool = False) -> str:
    """To the cent if it is small or must be typed in, else to the unit."""
    digits = f"{abs(number):,.{2 if cents or 0.005 <= abs(number) < 10 else 0}f}"
    sign = "" if not digits.strip("0.") else "−" if number < 0 else "+" * signed
    return f"{sign}{_sign(currency)}{digits}"


def _sign(currency: str) -> str:
    return _PREFIXES.get(currency, currency + NO_BREAK_SPACE)


def decision_html(plan: Plan) -> str:
    """A part of a page, styled by `decision.css`."""
    acted_on = plan.changes
    names = {each.name for each in acted_on}
    headline, explanation = _lead(plan, len(acted_on))
    return render(
        "decision.html",
        headline=headline,
        explanation=explanation,
        figures=_figures(plan),
        level=plan.export.level,
        changes=[_row(plan, each, changed=True) for each in acted_on],
        others=[_row(plan, each, changed=False) for each in plan.campaigns if each.name not in names],
        checks=[check for check in plan.checks if check not in plan.export.routine_notes],
    )


def _lead(plan: Plan, count: int) -> tuple[str, str]:
    if not count:
        return "Change nothing for now", "No change is likely to do better within your limits."
    gain, currency = plan.gain, plan.export.currency
    these = f"these {count:,} changes" if count > 1 else "this change"
    if max(abs(gain.spend), abs(gain.low), abs(gain.high)) < 0.001 * plan.total.today_spend:
        if _unjudged(plan, gain):
            return "Only campaigns that are not judged change", _unjudged(plan, gain).strip()
        return "Spend stays as it is", f"No gain is expected from {these}. The reasons are below."
    if gain.profit is None:
        headline = f"{_results(plan, gain.revenue)} {plan.export.goal} a day"
        low, high = _results(plan, gain.low), _results(plan, gain.high)
    else:
        headline = f"{money(gain.profit, currency, signed=True)} profit a day"
        low, high = (money(end or 0.0, currency, signed=True) for end in (gain.profit_low, gain.profit_high))
    gained = plan.export.goal if gain.profit is None else "profit"
    return f"{headline}, {_spending(plan, gain)}", (
        f"The change in {gained} is likely between {low} and {high} ({RANGE:.0%} range). That is what "
        f"{these} should bring on {plan.kind_of_day}, against changing nothing.{_unjudged(plan, gain)}"
    )


def _unjudged(plan: Plan, gain: Gain) -> str:
    if abs(other := gain.unjudged_spend) < 0.001 * plan.total.today_spend:
        return ""
    return (
        f" No gain or loss is counted for the {money(abs(other), plan.export.currency)} "
        f"{'more' if other > 0 else 'less'} spent on campaigns that are not judged."
    )


def _spending(plan: Plan, gain: Gain) -> str:
    if abs(gain.spend) < 0.001 * plan.total.today_spend:
        return "for the same spend"
    return f"for {money(abs(gain.spend), plan.export.currency)} {'more' if gain.spend > 0 else 'less'} spend"


def _results(plan: Plan, number: float) -> str:
    if plan.export.goal == "revenue":
        return money(number, plan.export.currency, signed=True)
    return f"{number:+,.{1 if abs(number) < 100 else 0}f}".replace("-", "−")


def _figures(plan: Plan) -> list[KeyFigure]:
    total, currency = plan.total, plan.export.currency
    spends = _from_to(money(total.today_spend, currency), money(total.spend, currency))
    returns = _from_to(
        return_on(plan, total.today_revenue, plan.judged_spend.today),
        return_on(plan, total.average_revenue, plan.judged_spend.tomorrow),
    )
    is_revenue = plan.export.goal == "revenue"
    floor = "Today, and after the changes."
    if least := plan.aims.min_roi:
        limit = f"floor of {least:g}" if is_revenue else f"limit of {money(1 / least, currency, cents=True)}"
        floor = f"Your {limit} {'holds where these steps lead' if plan.floor_met else 'cannot be promised'}."
    if plan.aims.unjudged:
        other = money(plan.aims.unjudged, currency)
        judged = money(plan.judged_spend.tomorrow, currency)
        floor += f" It covers {judged} of the spend, and leaves out {other} spent on results of another kind."
    figures = [
        KeyFigure("Spend a day", spends, f"Your budget is {money(plan.aims.budget, currency)}."),
        KeyFigure(
            "Return on spend (ROAS)" if is_revenue else "Cost per conversion",
            returns,
            floor,
            not plan.floor_met,
        ),
    ]
    further = plan.target_gain
    if any(abs(each.target_spend - each.spend) > 0.02 * each.spend for each in plan.campaigns):
        value = f"{_results(plan, further.revenue)} {plan.export.goal}"
        if further.profit is not None:
            value = f"{money(further.profit, currency, signed=True)} profit"
        figures.append(
            KeyFigure(
                "After further steps", value, f"A day, {_spending(plan, further)}.{_unjudged(plan, further)}"
            )
        )
    return figures


def return_on(plan: Plan, revenue: float, spend: float) -> str:
    """ROAS, or the cost of a conversion."""
    if spend <= 0 or revenue <= 1e-9 * spend:
        return "–"
    if plan.export.goal == "revenue":
        return f"{revenue / spend:.2f}"
    return money(spend / revenue, plan.export.currency, cents=True)


def _from_to(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"


def _row(plan: Plan, campaign: CampaignPlan, *, changed: bool) -> Listed:
    currency, change = plan.export.currency, campaign.change
    change = re.sub(r"(?<=budget (?:to|by) )(?=\d)", lambda _: _sign(currency), change, count=1)
    if campaign.action == "review" and not change.startswith("review"):
        change = f"review it, and {change}"
    before = money(campaign.today_spend, currency)
    after = money(campaign.spend, currency) if changed else before
    platform = platforms().get(campaign.platform or "")
    place = (platform.title if platform else campaign.platform, campaign.id != campaign.name and campaign.id)
    return Listed(
        name=campaign.name,
        place=" · ".join(part for part in place if part),
        change=change[:1].upper() + change[1:],
        other_way=_by_target(campaign),
        direction="" if before == after else "up" if campaign.spend > campaign.today_spend else "down",
        spend=_from_to(before, after),
        reason=campaign.reason,
        evidence=_evidence(plan, campaign) if changed else "",
    )


def _evidence(plan: Plan, campaign: CampaignPlan) -> str:
    """Its marginal return, which is what the plan goes by."""
    currency, returns = plan.export.currency, campaign.marginal_roi
    if not returns or not campaign.history_revenue:
        return ""
    if plan.export.goal == "conversions":
        return f"One more conversion here would cost about {money(1 / returns, currency)}."
    kept = f", or {money(returns * campaign.margin, currency)} after your margin" if campaign.margin else ""
    return f"Each extra {_sign(currency)}1 here would bring about {money(returns, currency)}{kept}."


def _by_target(campaign: CampaignPlan) -> str:
    """With automatic bidding. A CPA target moves as bids do, and a ROAS target the other way."""
    if not campaign.bid_change or not (move := campaign.target_change):
        return ""
    kind = "CPA" if move * campaign.bid_change > 0 else "ROAS"
    return f"Or {'raise' if move > 0 else 'lower'} its {kind} target {abs(move):.0%}."
