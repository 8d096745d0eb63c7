"""L2FOB's part of `rates`: Theorem 1 in each of the three settings, and Remark 2's shrinking budget."""

from bidwell.evaluation.comparing.comparison import Comparison
from bidwell.evaluation.papers.first_price import FirstPrice
from bidwell.evaluation.papers.rounds import Bandit, Subcampaigns
from bidwell.experiments.findings import Options
from bidwell.experiments.l2fob.bandit import linear_l2fob
from bidwell.experiments.l2fob.first_price import L2FOB, WANG
from bidwell.experiments.rates import Rate
from bidwell.markets.bandits import FEATURES
from bidwell.oracles.empirical_curve import hoeffding_width
from bidwell.strategies.l2fob.learner import Task
from bidwell.strategies.l2fob.subcampaigns import JointL2fob

BOUNDED = ("regret_fixed", "worst_violation")  # What Theorem 1 bounds.
HORIZONS = (20_000, 60_000, 200_000)
ALGORITHM_1 = "l2fob-algorithm-1"
FORMS = (
    f"{ALGORITHM_1} is the form that Theorem 1 covers: mean-field, η = √T, and widths that hold with "
    "chance 99% over the whole run. l2fob is appendix D's per-context form, which it does not cover. "
    "Section 5.1 is tested at ρ = 0.05, where the budget lasts. At D.1's ρ = 0.01 it runs out early on the "
    "shorter horizons, which caps their violation far under the bound, and so steepens the slope."
)
WHY_OURS = {ALGORITHM_1: "", "l2fob": "a form that the theorem does not cover", "wang": ""}


def _forms(longest: int) -> dict[str, str]:
    width = hoeffding_width(longest)
    return {ALGORITHM_1: f"{L2FOB},eta=null,mean_value=0.6,width={width:.3g}", "l2fob": L2FOB}


def first_price_growth(options: Options) -> list[Rate]:
    def played(rho: float, strategies: dict[str, str]) -> Comparison:
        markets = [FirstPrice(f"D.1, ρ={rho}, T={T}", horizon=T, budget=rho * T) for T in HORIZONS]
        return options.compare(strategies, markets)

    forms, source = _forms(HORIZONS[-1]), "L2FOB, section 5.1"
    lasting, capped = played(0.05, forms), played(0.01, {f"{ALGORITHM_1}, ρ=0.01": forms[ALGORITHM_1]})
    checked = [(lasting, name, metric, WHY_OURS[name]) for name in forms for metric in BOUNDED]
    checked.append((lasting, ALGORITHM_1, "clipped_violation", ""))
    checked.append((capped, capped.strategies[0], "worst_violation", "the budget caps the shorter runs"))
    return [
        Rate(result, name, metric, HORIZONS, 0.5, source, note=FORMS, why_ours=why_ours)
        for result, name, metric, why_ours in checked
    ]


def shrinking_budget(options: Options) -> list[Rate]:
    sizes = (12.5, 25, 50, 100)
    markets = [
        FirstPrice(f"D.1, B={10_000 / size:g}, no floor", budget=10_000 / size, min_roi=0) for size in sizes
    ]
    result = options.compare(_forms(10_000) | {"wang": WANG}, markets)
    note = (
        "For Remark 2, T is 10,000 and the budget falls to √T. As ν* ≤ 1, L2FOB's bound grows as 1/ρ, "
        "and that of Wang et al. as 1/ρ². Each is measured against its own theorem's yardstick."
    )
    bounds = [
        (ALGORITHM_1, "regret_fixed", 1),
        ("l2fob", "regret_fixed", 1),
        ("wang", "regret_policy", 2),
    ]
    return [
        Rate(result, name, metric, sizes, exponent, "L2FOB, Remark 2", "(1/ρ)", note, WHY_OURS[name])
        for name, metric, exponent in bounds
    ]


def subcampaign_growth(options: Options) -> list[Rate]:
    days = (30, 60, 120)
    result = options.compare(
        {"l2fob": JointL2fob()}, [Subcampaigns(f"subcampaigns, T={T}", days=T) for T in days]
    )
    why_ours = "the oracles' kernel is our guess, and may not meet Assumption 1"
    return [
        Rate(result, "l2fob", metric, days, 0.5, "L2FOB, section 5.2", why_ours=why_ours)
        for metric in BOUNDED
    ]


def bandit_growth(options: Options) -> list[Rate]:
    horizons = (500, 1500, 5000)
    tasks = [Task(horizon=T, budget=T / 5, min_roi=1.3) for T in horizons]
    markets = [Bandit(f"simulated ranking, T={task.horizon}", task=task) for task in tasks]
    result = options.compare({"l2fob-linear": linear_l2fob(FEATURES)}, markets)
    note = (
        "Section 5.3 uses simulated data, and regret against the best policy, as no single arm keeps the "
        "floor there. Its rewards are not linear, so the ridge oracle does not meet Assumption 1."
    )
    why_ours = "simulated data, and an oracle that does not meet Assumption 1"
    return [
        Rate(
            result, "l2fob-linear", metric, horizons, 0.5, "L2FOB, section 5.3", note=note, why_ours=why_ours
        )
        for metric in ("regret_policy", "worst_violation")
    ]


RATES = [first_price_growth, shrinking_budget, subcampaign_growth, bandit_growth]
