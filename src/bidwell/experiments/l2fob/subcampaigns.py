"""Section 5.2 and Remark 3, on the five subcampaigns of Castiglioni et al."""

from bidwell.evaluation.comparing.comparison import Comparison
from bidwell.evaluation.papers.rounds import Subcampaigns
from bidwell.experiments.findings import OURS, Claim, Experiment, Findings, Options, rows_of, show
from bidwell.experiments.l2fob.shared import METRICS_NOTE, exceeds, keeps_floor, reward_and_roi
from bidwell.strategies.l2fob.subcampaigns import Gcb, JointL2fob

CAUTIOUS = JointL2fob(optimism=0.25, paced=True, reach=1.5)
STRATEGIES = {
    "l2fob": JointL2fob(),
    "l2fob-cautious": CAUTIOUS,
    "gcb": Gcb(),
    "gcb-safe": Gcb(safe=True),
    **{f"gcb-safe-{percent}%": Gcb(safe=True, roi_tolerance=percent / 100) for percent in (5, 10, 15)},
    "gcb-safe-15%-both": Gcb(safe=True, roi_tolerance=0.15, budget_tolerance=0.15),
}
METRICS = ("share_of_optimum", "final_violation", "worst_violation", "violating_rounds", "last_active_round")
NOTES = [
    "The paper runs no experiment for section 5.2. This is the instance in the code of Castiglioni et al.: "
    "60 days, 100 a day, ROI 10, noise at 30 dB, and five opening days of forced small bids. The kernel's "
    "length and amplitude are our guess, and are the same for every method. Any run stops at 6,000 spent.",
    "GCB's joint bid comes from Bidwell's solver, which loses less than the authors' rounded grid. A "
    "percentage is its tolerance on the floor, or on both limits. The tolerance on the budget is our guess.",
    "l2fob-cautious goes beyond the paper: it aims at the budget left, narrows the widths to a quarter, and "
    "never bids above 1.5 times its highest bid so far. floor_kept is the share of runs whose cumulative "
    "ROI is at or above the floor on every day.",
    METRICS_NOTE,
]


def floor_kept(result: Comparison, strategy: str) -> float:
    return float((result.values(strategy, "worst_violation") == 0).mean())


def subcampaigns(options: Options) -> Findings:
    market = Subcampaigns()
    result = options.compare(STRATEGIES, [market])
    violating = result.mean("gcb", "violating_rounds")
    share, kept = result.mean("l2fob-cautious", "share_of_optimum"), floor_kept(result, "l2fob-cautious")
    claims = [
        Claim(
            "Remark 3: GCB breaks a daily limit on a large share of days (we take that as over half).",
            violating.low > market.days / 2,
            f"It does on {show(violating)} of {market.days}.",
        ),
        exceeds("L2FOB earns more than GCB_safe.", result, "l2fob", "gcb-safe", "reward_per_round", OURS),
        exceeds("L2FOB violates the floor less than GCB.", result, "gcb", "l2fob", "worst_violation", OURS),
        keeps_floor(
            "Remark 3's control of the violation keeps L2FOB above the floor.",
            result,
            "l2fob",
            market.min_roi,
            OURS,
        ),
        Claim(
            "Bidwell's aim: 85% of the optimum, with the cumulative floor kept in 95% of runs.",
            share.mean >= 0.85 and kept >= 0.95,
            f"l2fob-cautious earns {show(share)} of {market.optimum:.2f} a day, and keeps it in {kept:.0%}.",
            OURS,
        ),
    ]
    return Findings(
        rows=[row | {"floor_kept": floor_kept(result, row["strategy"])} for row in rows_of(result, METRICS)],
        comparisons=[result],
        claims=claims,
        figures=reward_and_roi(result, "Five subcampaigns", market.min_roi),
        notes=NOTES,
    )


EXPERIMENTS = [Experiment("l2fob-subcampaigns", "L2FOB and GCB on subcampaigns (section 5.2)", subcampaigns)]
