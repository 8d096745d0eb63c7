"""L2FOB's part of `rates`: Theorem 1 in each of the three settings, and Remark 2's shrinking budget."""

from bidwell.evaluation.papers.first_price import FirstPrice
from bidwell.evaluation.papers.rounds import Bandit, Subcampaigns
from bidwell.experiments.findings import OURS, PAPER, Options
from bidwell.experiments.l2fob.bandit import linear_l2fob
from bidwell.experiments.l2fob.first_price import L2FOB, WANG
from bidwell.experiments.rates import Rate
from bidwell.markets.bandits import FEATURES
from bidwell.oracles.empirical_curve import hoeffding_width
from bidwell.strategies.l2fob.learner import Task
from bidwell.strategies.l2fob.subcampaigns import JointL2fob

BOUNDED = ("regret_fixed", "worst_violation")  # What Theorem 1 bounds.
FORMS = (
    "l2fob-algorithm-1 is the form that Theorem 1 covers: mean-field, η = √T, and widths that hold with "
    "chance 99% for 10,000 rounds. l2fob is appendix D's per-context form, which it does not cover. "
    "At small T the former runs out of budget early, which caps its violation and so steepens the slope."
)
AUCTION_FORMS = {
    "l2fob-algorithm-1": f"{L2FOB},eta=null,mean_value=0.6,width={hoeffding_width(10_000):.3g}",
    "l2fob": L2FOB,
}
WHOSE = {"l2fob-algorithm-1": PAPER, "l2fob": OURS, "wang": PAPER}


def first_price_growth(options: Options) -> list[Rate]:
    horizons = (5_000, 15_000, 50_000, 150_000)
    markets = [FirstPrice(f"D.1, T={T}", horizon=T, budget=T / 100) for T in horizons]
    result = options.compare(AUCTION_FORMS, markets)
    checked = [(name, metric) for name in AUCTION_FORMS for metric in BOUNDED]
    checked.append(("l2fob-algorithm-1", "clipped_violation"))
    return [
        Rate(result, name, metric, horizons, 0.5, "L2FOB, section 5.1", note=FORMS, whose=WHOSE[name])
        for name, metric in checked
    ]


def shrinking_budget(options: Options) -> list[Rate]:
    sizes = (12.5, 25, 50, 100)
    markets = [
        FirstPrice(f"D.1, B={10_000 / size:g}, no floor", budget=10_000 / size, min_roi=0) for size in sizes
    ]
    result = options.compare(AUCTION_FORMS | {"wang": WANG}, markets)
    note = (
        "For Remark 2, T is 10,000 and the budget falls to √T. As ν* ≤ 1, L2FOB's bound grows as 1/ρ, "
        "and that of Wang et al. as 1/ρ². Each is measured against its own theorem's yardstick."
    )
    bounds = [
        ("l2fob-algorithm-1", "regret_fixed", 1),
        ("l2fob", "regret_fixed", 1),
        ("wang", "regret_policy", 2),
    ]
    return [
        Rate(result, name, metric, sizes, exponent, "L2FOB, Remark 2", "(1/ρ)", note, WHOSE[name])
        for name, metric, exponent in bounds
    ]


def subcampaign_growth(options: Options) -> list[Rate]:
    days = (30, 60, 120)
    result = options.compare(
        {"l2fob": JointL2fob()}, [Subcampaigns(f"subcampaigns, T={T}", days=T) for T in days]
    )
    return [Rate(result, "l2fob", metric, days, 0.5, "L2FOB, section 5.2") for metric in BOUNDED]


def bandit_growth(options: Options) -> list[Rate]:
    horizons = (500, 1500, 5000)
    tasks = [Task(horizon=T, budget=T / 5, min_roi=1.3) for T in horizons]
    markets = [Bandit(f"simulated ranking, T={task.horizon}", task=task) for task in tasks]
    result = options.compare({"l2fob-linear": linear_l2fob(FEATURES)}, markets)
    note = (
        "Section 5.3 uses simulated data, and regret against the best policy, as no single arm keeps the "
        "floor there. Its rewards are not linear, so the ridge oracle does not meet Assumption 1."
    )
    return [
        Rate(result, "l2fob-linear", metric, horizons, 0.5, "L2FOB, section 5.3", note=note, whose=OURS)
        for metric in ("regret_policy", "worst_violation")
    ]


RATES = [first_price_growth, shrinking_budget, subcampaign_growth, bandit_growth]
