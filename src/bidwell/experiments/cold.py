"""`cold`: Figures 1 and 2 of the COLD paper, the rows of its table, and COLD among the pacers."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from bidwell.evaluation.comparing.comparison import Comparison, interval
from bidwell.evaluation.papers.descent import ConvexMarket, Hindsight
from bidwell.experiments.cold_table import pacers, regret_rows, table
from bidwell.experiments.findings import Claim, Curve, Experiment, Figure, Findings, Options, curve, show
from bidwell.jit.kernels import Floats
from bidwell.markets.convex import ad_placement
from bidwell.strategies.cold.algorithm import Cold

HORIZONS = (2000, 4000, 6000, 8000, 10_000)
PATHS = 150
BENCHMARKS = {"K = 1": 0.0, "K = T^0.5": 0.5, "K = T^0.75": 0.75, "K = T^0.9": 0.9, "K = T": 1.0}
CAUTIONS = {f"cold, V = T^{v}": v for v in (0.5, 0.75, 0.9, 0.99)}
PUBLISHED = "cold, V = T^0.99"
NOTES = [
    "These settings are a reconstruction, as the slides and poster that we worked from give none: one site, "
    "exponential returns and prices with means 11 and 10, a budget of 300 a round, and 150 sample paths. "
    "The cap of 100 on a purchase and the values of K and V that are compared are our guesses. The paper "
    "has V = T^0.99, and α = max(T, V√T) throughout. Rows named K = … play that benchmark's point.",
    "Those sources give Figure 1's caption but not its curves, so its claims are our reading of the caption "
    "and the theorem.",
    "A quantity is taken to tend to 0 if it is clearly nearer to 0 at the longest horizon than at the "
    "shortest. A negative residual is budget left unspent: every method starts from buying nothing.",
]


def figure_1(options: Options) -> Findings:
    markets = [ConvexMarket(f"ads, T = {T}", partial(ad_placement, T)) for T in HORIZONS]
    strategies: dict[str, Hindsight | Cold] = {name: Hindsight(k) for name, k in BENCHMARKS.items()}
    strategies |= {name: Cold(exponent=v) for name, v in CAUTIONS.items()}
    result = options.compare(strategies, markets, PATHS)
    utility, residual = (_per_round(result, metric) for metric in ("reward", "residual"))
    excess = {name: 1 - utility[name] / utility["K = T"] for name in list(BENCHMARKS)[:-1]}

    def panel(title: str, y_title: str, samples: dict[str, Floats], names: Sequence[str]) -> Figure:
        return Figure(title, "T", y_title, [curve(name, HORIZONS, samples[name]) for name in names])

    figures = [
        panel("Figure 1a: two benchmarks", "Utility per round", utility, ["K = 1", "K = T^0.9"]),
        panel("Figure 1b: excess loss over the T-benchmark", "Share of its utility lost", excess, [*excess]),
        panel("Figure 1c: COLD's residual", "Residual per round", residual, [*CAUTIONS]),
        panel("Figure 1d: COLD's utility", "Utility per round", utility, [*CAUTIONS, "K = T^0.9"]),
    ]
    rows = [row for row in regret_rows(result, "K = T^0.9") if row["market"] == markets[-1].name]
    claims = _claims(utility, residual, excess)
    return Findings(rows=rows, comparisons=[result], claims=claims, figures=figures, notes=NOTES)


def _per_round(result: Comparison, metric: str) -> dict[str, Floats]:
    """For each strategy, a row for each seed and a column for each horizon."""
    return {
        name: np.array([result.values(name, metric, market) for market in result.markets]).T / HORIZONS
        for name in result.strategies
    }


def _claims(
    utility: dict[str, Floats], residual: dict[str, Floats], excess: dict[str, Floats]
) -> list[Claim]:
    def at_last(samples: dict[str, Floats], names: Sequence[str]) -> list[float]:
        return [float(samples[name][:, -1].mean()) for name in names]

    def rises(text: str, numbers: Sequence[float], what: str) -> Claim:
        listed = ", ".join(f"{number:.4g}" for number in numbers)
        return Claim(text, all(a < b for a, b in pairwise(numbers)), f"{what}: {listed}.")

    def vanishes(text: str, samples: Floats) -> Claim:
        first, last = interval(samples[:, 0]), interval(samples[:, -1])
        nearer = max(abs(last.low), abs(last.high)) < abs(first.mean)
        return Claim(text, nearer, f"It is {show(first)} at T = 2,000, and {show(last)} at T = 10,000.")

    lead = interval((utility["K = T^0.9"] - utility["K = 1"])[:, -1])
    by_caution = "At T = 10,000, per round, as V rises"
    return [
        Claim(
            "Figure 1a: the T^0.9-benchmark earns more than the 1-benchmark.",
            lead.low > 0,
            f"At T = 10,000 its lead per round is {show(lead)}.",
        ),
        rises(
            "Figure 1b: the smaller K, the larger the excess loss.",
            at_last(excess, [*excess][::-1]),
            "At T = 10,000, as K falls",
        ),
        vanishes("Figure 1b: the excess loss at K = T^0.9 tends to 0.", excess["K = T^0.9"]),
        rises("Figure 1c: a larger V leaves a larger residual.", at_last(residual, [*CAUTIONS]), by_caution),
        vanishes("Figure 1c: COLD's residual per round tends to 0.", residual[PUBLISHED]),
        rises("Figure 1d: a larger V earns more.", at_last(utility, [*CAUTIONS]), by_caution),
        vanishes(
            "Figure 1d: COLD's regret per round against the T^0.9-benchmark tends to 0.",
            utility["K = T^0.9"] - utility[PUBLISHED],
        ),
    ]


def figure_2() -> Figure:
    curves = []
    for k in np.linspace(0, 1, 6):
        v = np.linspace(k, 1, 11)
        regret, residual = np.maximum(1 + k - v, 0.5), (1 + v) / 2
        curves.append(Curve(f"K = T^{k:.1g}", regret, residual, residual, residual))
    caption = (
        "From the theorem, not measured: regret O(√T + KT/V) and residual O(√(VT)), as V goes from K to T."
    )
    return Figure(
        "Figure 2: achievable bounds", "Exponent of regret", "Exponent of residual", curves, caption
    )


def run(options: Options) -> Findings:
    parts = [figure_1(options), Findings(rows=[], figures=[figure_2()]), table(options), pacers(options)]
    return Findings(**{key: [item for part in parts for item in vars(part)[key]] for key in vars(parts[0])})


EXPERIMENTS = [Experiment("cold", "Cautious Online Lagrangian Descent", run)]
