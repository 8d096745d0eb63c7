"""Experiment D.1 and Figure 1; the same market with other forms of L2FOB; and D.3 with Figure 3."""

from bidwell.evaluation.comparing.compare import Entry
from bidwell.evaluation.comparing.comparison import Comparison
from bidwell.evaluation.papers.first_price import FirstPrice
from bidwell.experiments.findings import OURS, Claim, Experiment, Findings, Options, rows_of, show
from bidwell.experiments.l2fob.shared import (
    METRICS,
    METRICS_NOTE,
    exceeds,
    keeps_floor,
    reward_and_roi,
    tuned,
)
from bidwell.oracles.empirical_curve import hoeffding_width

MARKET = FirstPrice()
GAMMA = MARKET.task.min_roi
L2FOB = "l2fob:scale=1,guard=off"
WANG = "wang:scale=1,guard=off"
SETTING = (
    "First price, surplus, T = 10,000, B = 100, γ = 1.8. Values are N(0.6, 0.1) and prices N(0.4, 0.1), "
    "reading 0.1 as a standard deviation. The paper states neither its grid of bids nor its confidence "
    "widths: 100 bids and zero width are our guess."
)


def first_price(options: Options) -> Findings:
    steps = [f"{WANG},epsilon={step}" for step in (0.03, 0.1, 0.3, 1, 3)]
    strategies = [
        Entry("l2fob", L2FOB, "per-context, eta=0.6, zero width"),
        Entry("wang", WANG, "epsilon=1/√T, as published"),
        tuned("wang-tuned", steps, MARKET, options, seeds=8),
        Entry("frontier", "frontier"),
    ]
    result = options.compare(strategies, [MARKET], seeds=60)
    wang_roi = result.mean("wang", "roi")
    claims = [
        exceeds("D.1: L2FOB earns more than Wang et al.", result, "l2fob", "wang", "reward_per_round"),
        exceeds("D.1: L2FOB has a higher ROI than Wang et al.", result, "l2fob", "wang", "roi"),
        keeps_floor("D.1: L2FOB keeps the ROI floor stably over time.", result, "l2fob", GAMMA),
        Claim("D.1: Wang et al. miss the floor.", wang_roi.high < GAMMA, f"Their ROI is {show(wang_roi)}."),
        exceeds(
            "D.1's lead in reward holds when Wang's step is tuned.",
            result,
            "l2fob",
            "wang-tuned",
            "reward_per_round",
            OURS,
        ),
        _leads_throughout(result),
    ]
    return Findings(
        rows=rows_of(result, METRICS),
        comparisons=[result],
        claims=claims,
        figures=reward_and_roi(result, "Figure 1", GAMMA),
        notes=[
            SETTING,
            "Wang et al. know no ROI floor. frontier is Bidwell's default, with its guard.",
            METRICS_NOTE,
        ],
    )


def _leads_throughout(result: Comparison) -> Claim:
    lead = (result.traces("l2fob", "reward") - result.traces("wang", "reward")).mean(axis=0)
    last_behind = result.traces("l2fob", "round")[0][lead <= 0].max(initial=0)
    return Claim(
        "D.1: L2FOB's average reward is higher throughout the horizon.",
        last_behind == 0,
        f"It last trails wang at round {last_behind:g}." if last_behind else "It never trails wang.",
    )


def variants(options: Options) -> Findings:
    width, one_sided = f"width={hoeffding_width(MARKET.task.horizon):.3g}", f"{WANG},one_sided=true"
    forms = {
        "l2fob-per-context": "eta=0.6",
        "l2fob-large-eta": "eta=100",
        "l2fob-confident": width,
        "l2fob-mean-field-known": "eta=100,mean_value=0.6",
        "l2fob-mean-field-empirical": "eta=100,mean_field=true",
        "l2fob-algorithm-1": f"eta=100,mean_value=0.6,{width}",
        "l2fob-exponential": "potential=exp",
        "l2fob-margin": "margin=0.2",
        "l2fob-one-sided": "one_sided=true",
    }
    settings = [f"epsilon={step},width={share}" for step in (0.1, 1) for share in (3e-4, 0.001, 0.003, 0.01)]
    strategies = [
        *(Entry(name, f"{L2FOB},{form}") for name, form in forms.items()),
        Entry("wang-one-sided", one_sided, "as published"),
        tuned("wang-one-sided-tuned", [f"{one_sided},{each}" for each in settings], MARKET, options, 3),
    ]
    result = options.compare(strategies, [MARKET])
    with_margin = result.traces("l2fob-margin", "violation").mean(axis=0).max()
    claims = [
        keeps_floor(
            "Algorithm 1, run as printed, keeps the floor.", result, "l2fob-algorithm-1", GAMMA, OURS
        ),
        Claim(
            "Remark 1: a margin gives zero violation, at every round.",
            with_margin <= 0,
            f"With δ = 0.2 and η = 0.6, equation 5 peaks at {with_margin:.3g}.",
        ),
        *(
            exceeds(
                f"With one-sided feedback, L2FOB earns more than {rival}.",
                result,
                "l2fob-one-sided",
                rival,
                "reward",
                OURS,
            )
            for rival in ("wang-one-sided", "wang-one-sided-tuned")
        ),
    ]
    notes = [
        SETTING,
        "Wang et al. ran one-sided feedback for a million rounds. At 10,000 their published width eliminates "
        "too few bids to matter, so the tuned row narrows it.",
        METRICS_NOTE,
    ]
    figures = reward_and_roi(result, "Forms of L2FOB", GAMMA)
    return Findings(
        rows=rows_of(result, METRICS), comparisons=[result], claims=claims, figures=figures, notes=notes
    )


def sensitivity(options: Options) -> Findings:
    strategies = {f"l2fob:eta_gamma={eta}": f"{L2FOB},eta_gamma={eta}" for eta in (0.06, 0.6, 6, 60)}
    result = options.compare(strategies, [MARKET], seeds=40)
    reward = [result.mean(name, "reward_per_round").mean for name in strategies]
    roi = [result.mean(name, "roi").mean for name in strategies]
    evidence = "; ".join(
        f"{name}: {r:.4g} at ROI {x:.3g}" for name, r, x in zip(strategies, reward, roi, strict=True)
    )
    claims = [
        Claim(
            "D.3: from 0.06 to 6, a larger η_γ trades reward for ROI.",
            reward[0] > reward[1] > reward[2] and roi[0] < roi[1] < roi[2],
            f"{evidence}.",
        ),
        Claim(
            "D.3: η_γ = 60 differs only slightly from 6 (we take that as within 5%).",
            max(abs(reward[3] / reward[2] - 1), abs(roi[3] / roi[2] - 1)) <= 0.05,
            f"Reward changes by {reward[3] / reward[2] - 1:+.1%} and ROI by {roi[3] / roi[2] - 1:+.1%}.",
        ),
    ]
    return Findings(
        rows=rows_of(result, METRICS),
        comparisons=[result],
        claims=claims,
        figures=reward_and_roi(result, "Figure 3", GAMMA),
        notes=[SETTING, "That η_ρ stays at 0.6 is our guess.", METRICS_NOTE],
    )


EXPERIMENTS = [
    Experiment("l2fob-first-price", "L2FOB at first price (Figure 1)", first_price),
    Experiment("l2fob-variants", "Other forms of L2FOB, and one-sided feedback", variants),
    Experiment("l2fob-sensitivity", "L2FOB's sensitivity to η (Figure 3)", sensitivity),
]
