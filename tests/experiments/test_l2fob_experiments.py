import json

import numpy as np
import pytest

from bidwell.experiments.claims import Verdict
from bidwell.experiments.findings import Options, rows_of
from bidwell.experiments.l2fob import bandit, first_price, growth, subcampaigns, variants
from bidwell.research import Bandit, Task

FEW = Options(seeds=2)


def test_first_price_from_the_command_line(command):
    done = command("reproduce", "l2fob-first-price", "--json")
    document = json.loads(done.stdout)
    rewards = {row["strategy"]: row["reward"] for row in document["rows"]}
    table = {"l2fob": 0.0139, "wang": 0.0089, "wang-tuned": 0.0172, "frontier": 0.017}
    assert rewards == pytest.approx(table, rel=0.05)
    held = {claim["claim"]: claim["held"] for claim in document["claims"]}
    assert held["D.1: L2FOB earns more than Wang et al."]
    assert held["D.1's lead in reward holds when Wang's step is tuned."] is False
    (origin,) = document["experiments"]
    assert (origin["command"], origin["seeds"]) == ("bidwell reproduce l2fob-first-price", [[0, 59]])

    # Fewer seeds may leave a claim open, but must not turn it round.
    for seeds in (2, 3, 5):
        few = first_price.first_price(Options(seeds=seeds)).claims
        assert Verdict.INCONCLUSIVE in [claim.verdict for claim in few]
        for claim, full in zip(few, document["claims"], strict=True):
            assert claim.verdict in (Verdict.INCONCLUSIVE, full["verdict"])


def test_sensitivity_trades_reward_for_roi():
    assert [claim.verdict for claim in first_price.sensitivity(Options(seeds=8)).claims] == ["held", "held"]


def test_remark_1_holds_under_its_own_conditions_and_variants_say_what_feedback_they_had():
    findings = variants.variants(Options(seeds=10))
    rows = findings.rows
    assert [(c.text[:8], c.verdict) for c in findings.claims if c.whose == "paper"] == [("Remark 1", "held")]
    assert [row["feedback"] == "one-sided" for row in rows] == [
        "one-sided" in row["strategy"] for row in rows
    ]


def test_tolerance_buys_gcb_safe_revenue():
    rewards = {row["strategy"]: row["reward"] for row in subcampaigns.subcampaigns(FEW).rows}
    assert (
        rewards["gcb-safe"] < rewards["gcb-safe-15%"] < rewards["gcb"] < rewards["l2fob-cautious"] < 1094.55
    )


def test_the_bandit_learns_from_a_file(tmp_path):
    rng = np.random.default_rng(0)
    lines = (
        f"{y} qid:{i // 25} 1:{y + rng.random()} 2:{rng.random()}"
        for i, y in enumerate(rng.integers(5, size=500))
    )
    (tmp_path / "mine.txt").write_text("\n".join(lines))
    findings = bandit.bandit(Options(seeds=2, ltr=tmp_path / "mine.txt"))
    assert "500 documents of mine.txt" in findings.notes[0]
    assert {claim.whose for claim in findings.claims} == {"ours"}
    assert all(0.8 < row["share_of_optimum"] < 1.02 for row in findings.rows)


def test_regret_against_a_fixed_arm_is_left_out_where_none_keeps_the_floor():
    markets = [Bandit(str(floor), task=Task(horizon=50, budget=10, min_roi=floor)) for floor in (0, 1.3)]
    result = FEW.compare([bandit.linear_l2fob(136)], markets)
    assert ["regret_fixed" in row for row in rows_of(result, ["regret_fixed"])] == [True, False]


@pytest.mark.parametrize("part", growth.RATES)
def test_each_rate_is_measured_at_each_size(part):
    for rate in part(FEW):
        assert rate.samples.shape == (2, len(rate.sizes))
        assert np.isfinite(rate.samples).all()
