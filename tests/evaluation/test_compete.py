"""Markets of several bidders, against hand-worked cases, brute force and solvers."""

import json

import numba
import numpy as np
import polars as pl
import pytest
from numba.experimental import jitclass
from scipy.optimize import linprog

from benchmarks.bench_compete import SLOTS, equilibrium_gaps, shared_values, unequal_limits
from bidwell import InputError, compete
from bidwell.evaluation.competing.reader import read_values
from bidwell.evaluation.yardsticks.slots import slot_optimum
from bidwell.problem.terms import Terms
from bidwell.report.compete_page import write_competition
from tests.helpers import assert_fits_a_phone


class Times:
    def __init__(self, multiplier=1.0):
        self.multiplier = multiplier

    def bid(self, account, auction):
        return self.multiplier * auction.value


@pytest.mark.parametrize(("auction", "spend"), [("second", [3, 8, 0, 5.6]), ("first", [4.2, 10, 0, 6.4])])
def test_one_auction_by_hand(auction, spend):
    result = compete(Times, [[7, 10, 4, 8]], budgets=100, auction=auction, slots=SLOTS, reserve=5)
    assert [bidder.spend for bidder in result.bidders] == pytest.approx(spend)
    assert [bidder.reward for bidder in result.bidders] == pytest.approx([4.2, 10, 0, 6.4])
    assert [bidder.regret for bidder in result.bidders] == pytest.approx([2.8, 0, 4, 1.6])
    assert result.bidders[3].prices.tolist() == [[10, 7, 5]]
    assert result.bidders[3].wins == [0, 1, 0]
    assert result.revenue == pytest.approx(sum(spend))
    assert result.liquid_welfare == pytest.approx(20.6)


@pytest.mark.parametrize("auction", ["second", "first"])
@pytest.mark.parametrize("bidders", [1, 2, 6])
def test_payments_and_prices_match_brute_force(auction, bidders):
    values, reserve = shared_values(200, bidders, seed=bidders), 0.7
    result = compete(Times, values, budgets=1e6, auction=auction, slots=SLOTS, reserve=reserve)
    for seat, bidder in enumerate(result.bidders):
        spend = reward = 0.0
        for row, faced in zip(values, bidder.prices, strict=True):
            prices = sorted([*np.delete(row, seat), reserve, reserve, reserve], reverse=True)[:3]
            assert faced.tolist() == prices
            for share, price in zip(SLOTS, prices, strict=True):
                if row[seat] >= price:
                    spend += share * (price if auction == "second" else row[seat])
                    reward += share * row[seat]
                    break
        assert (bidder.spend, bidder.reward) == pytest.approx((spend, reward))


@pytest.mark.parametrize("seed", range(40))
def test_the_slot_yardstick_matches_a_solver(seed):
    rng = np.random.default_rng(seed)
    value, prices = rng.random(15).round(1), -np.sort(-rng.random((15, 3)).round(1))
    shares = np.array([SLOTS, [1, 1, 0.3], [1, 0.2, 0.2]][seed % 3], float)
    terms = Terms(
        budget=rng.uniform(0.2, 6),
        min_roi=rng.choice([0, 1, 2.5]),
        objective=str(rng.choice(["value", "surplus"])),
        max_bid=rng.choice([0.55, 9]),
        horizon=15,
    )
    cost = (shares * prices).ravel()
    reward = np.outer(value, shares).ravel() - terms.surplus * cost
    rows = [cost, terms.min_roi * cost - reward, *np.kron(np.eye(15), np.ones(3))]
    bounds = [(0, int(price <= terms.max_bid)) for price in prices.ravel()]
    solved = linprog(-reward, rows, [terms.budget, 0, *[1] * 15], bounds=bounds)
    assert slot_optimum(value, prices, shares, terms).reward == pytest.approx(-solved.fun)


@pytest.mark.parametrize("seed", range(12))
def test_the_best_liquid_welfare_matches_a_solver(seed):
    rng = np.random.default_rng(seed)
    values = np.ones((12, 5)) if seed % 4 == 0 else shared_values(12, 5, seed).round() * 10.0 ** (seed - 6)
    budgets, floors = rng.uniform(1, 12, 5) * values.mean(), rng.uniform(0.5, 2, 5)
    result = compete(Times, values, budgets=budgets, min_roi=floors, slots=SLOTS)

    # The variables are each bidder's welfare, then its part of each slot of each auction.
    auction, bidder, slot = np.indices((12, 5, 3)).reshape(3, -1)
    worth = values[auction, bidder] * np.array(SLOTS)[slot] / floors[bidder] / values.mean()
    once = [(auction == t) & (bidder == i) for t in range(12) for i in range(5)]
    once += [(auction == t) & (slot == j) for t in range(12) for j in range(3)]
    earned = np.array([worth * (bidder == i) for i in range(5)])
    solved = linprog(
        [-1] * 5 + [0] * 180,
        np.block([[np.eye(5), -earned], [np.zeros((96, 5)), np.array(once)]]),
        [0] * 5 + [1] * 96,
        bounds=[(0, budget / values.mean()) for budget in budgets] + [(0, 1)] * 180,
    )
    assert result.best_liquid_welfare == pytest.approx(-solved.fun * values.mean(), rel=2e-4)


@pytest.mark.parametrize("auction", ["second", "first"])
@pytest.mark.parametrize("objective", ["value", "surplus"])
def test_reckless_bidders_keep_both_promises_in_every_slot(auction, objective):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        budgets, floors = 10 ** rng.uniform(-1, 2, 5), rng.uniform(0.5, 3, 5)
        limits = {"budgets": budgets, "min_roi": floors, "objective": objective, "slots": [1, 0.7, 0.1]}
        result = compete(Times(1e6), shared_values(30, 5, seed), auction=auction, **limits)
        for bidder, budget, floor in zip(result.bidders, budgets, floors, strict=True):
            assert bidder.spend <= budget
            assert bidder.reward >= floor * bidder.spend
        assert result.revenue > 0


def test_a_broken_limit_is_reported():
    result = compete([f"{__name__}.Times:guard=off", Times], [[5, 4]], budgets=[1, 9])
    assert [bidder.limits_kept for bidder in result.bidders] == [False, True]


def test_ties_favour_no_seat():
    result = compete(Times, np.tile([1.0, 1.0, 0.5, 0.5, 0.5, 1.0], (3000, 1)), budgets=1e6)
    assert [bidder.reward for bidder in result.bidders] == pytest.approx(
        [1000, 1000, 0, 0, 0, 1000], rel=0.08
    )


@pytest.mark.parametrize(("feedback", "lost_price"), [("censored", np.nan), ("full", 3.0)])
def test_a_lower_slot_is_heard_as_a_win_with_its_share_as_the_chance(feedback, lost_price):
    heard = []

    class Listener(Times):
        def learn(self, account, auction, result):
            heard.append(result)

    compete([Times, Listener, Times], [[3, 2, 1]] * 2000, budgets=1e6, slots=[1, 0.25], feedback=feedback)
    assert len(heard) == 2000
    assert np.mean([result.won for result in heard]) == pytest.approx(0.25, abs=0.03)
    for result in heard[:50]:
        np.testing.assert_equal(tuple(result), (2, True, 1, 1) if result.won else (2, False, 0, lost_price))


def test_uniform_pacers_reach_the_eisenberg_gale_equilibrium():
    assert max(equilibrium_gaps(500_000, seed=1)) < 0.01


@pytest.mark.parametrize("auction", ["second", "first"])
def test_twelve_frontier_bidders_keep_their_limits_and_most_of_the_welfare(auction):
    limits = unequal_limits(20_000, 12, SLOTS, seed=9)
    result = compete("frontier", shared_values(20_000, 12, seed=9), auction=auction, **limits)
    assert all(bidder.limits_kept for bidder in result.bidders)
    assert 0.92 < result.share_of_best_welfare <= 1


def test_replacing_one_bidder():
    result = compete(Times, {"a": [3] * 10, "b": [2] * 10}, budgets=100)
    change = result.replace("b", Times(2), seeds=3)
    assert [change.reward.mean, change.spend.mean, change.others_reward.mean] == [20, 30, -30]
    assert (change.revenue, change.liquid_welfare.mean) == ((10, 10, 10), -10)
    varied = compete(Times, shared_values(200, 3, 0), budgets=50)
    assert varied.replace(0, Times).reward == (0, 0, 0)
    assert varied.replace(0, Times(0.5)).reward.low < varied.replace(0, Times(0.5)).reward.high


def test_multipliers_show_who_has_settled():
    class Rising:
        def bid(self, account, auction):
            return auction.value * account.auctions / 100

    steady, rising = compete([Times(0.5), Rising], np.ones((200, 2)), budgets=1e6).bidders
    assert steady.multipliers.tolist() == [0.5] * 100
    assert rising.multipliers[[0, -1]] == pytest.approx([0.005, 1.985])
    assert (steady.settled, rising.settled) == (True, False)


def test_a_jitclass_competes():
    @jitclass([("multiplier", numba.float64)])
    class Doubled:
        def __init__(self):
            self.multiplier = 2.0

        def bid(self, account, auction):
            return self.multiplier * auction.value

    assert compete([Times, Doubled], [[3, 2]], budgets=9).bidders[1].spend == 3


def test_a_strategys_own_error_reaches_the_caller():
    with pytest.raises(TypeError, match="NoneType"):
        compete([Times, Times(None)], [[1, 2]], budgets=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [1, 2]}, "a column for each bidder"),
        ({"values": [[1, np.nan]]}, r"values\[0, 1\]"),
        ({"values": np.ones((2, 5000))}, "at most 2,000 bidders"),
        ({"budgets": [1, 2, 3]}, "one for each of the 2 bidders"),
        ({"slots": [1, 0.5, 0.8]}, "never rise"),
        ({"budgets": {"bidder 0": 1}}, "differs in 'bidder 1'"),
        ({"slots": []}, "start at 1"),
        ({"reserve": -1}, "reserve"),
        ({"auction": "third"}, "auction"),
        ({"values": {1: [1], "1": [2]}}, "name of its own"),
        ({"strategies": "wang"}, "full feedback"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        compete(**{"strategies": Times, "values": [[1, 2]], "budgets": 1} | change)


@pytest.mark.parametrize(
    "text",
    [
        "shoes,hats\n1.5,2\n,3\n",
        "Values for May\n\nid;HATS;Shoes\n1;2;1,5\n;;\n2;3;\n",
        "\ufeffhats\tshoes\r\n$2\t$1.50\r\n$3\tn/a\r\n",
    ],
)
def test_a_file_reads_however_it_was_saved(tmp_path, text):
    (tmp_path / "values.csv").write_text(text)
    assert pl.DataFrame(read_values(tmp_path / "values.csv", ["shoes", "hats"])).rows() == [(1.5, 2), (0, 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shoes,caps\n1,2\n", "named 'hats'"),
        ("shoes,hats\n1,2\n1,-2\n", "row 3: hats"),
        ("shoes,hats\n", "no "),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "values.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_values(tmp_path / "values.csv", ["shoes", "hats"])


@pytest.mark.parametrize(
    "text",
    ["Values for May\n\nshoes,hats\n1.5,2\n", "sep=;\nshoes;hats\n1,5;2,25\n", "shoes,hats,\n1.5,2,\n"],
)
def test_the_bidders_are_found_however_the_file_was_saved(tmp_path, text):
    (tmp_path / "values.csv").write_text(text)
    values = pl.DataFrame(read_values(tmp_path / "values.csv", []))
    assert (values.columns, values.shape, values[0, 0]) == (["shoes", "hats"], (1, 2), 1.5)


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("title", ["", "Values, by bidder\n"])
@pytest.mark.parametrize(
    "names", [["Acme, Inc", "b", "c"], ["A, Inc", "B, Inc", "C, Inc"], ["A, B, C, D", "e", "f"]]
)
def test_a_comma_in_a_name_needs_no_quotes_where_it_is_no_separator(tmp_path, separator, title, names):
    rows = [names, *[["1,5", "2,25", "0,5"]] * 9]
    (path := tmp_path / "values.csv").write_text(title + "\n".join(map(separator.join, rows)))
    for bidders in ([], names, names[:1]):
        read = read_values(path, bidders)
        assert {name: each[8] for name, each in read.items()} == dict(
            zip(bidders or names, [1.5, 2.25, 0.5], strict=False)
        )


def test_every_column_is_a_bidder_unless_that_is_in_doubt(tmp_path):
    frame = pl.DataFrame({"shoes": [1.5], "hats": [2.0]})
    for kind in ("csv", "parquet"):
        getattr(frame, f"write_{kind}")(path := tmp_path / f"values.{kind}")
        assert pl.DataFrame(read_values(path, [])).equals(frame)
    for text in ("id,shoes\n1,2\n", ",shoes\n0,2\n"):
        (tmp_path / "values.csv").write_text(text)
        with pytest.raises(InputError, match="with --bidder"):
            read_values(tmp_path / "values.csv", [])


@pytest.mark.parametrize("text", ["1,2\n3,4\n", "2.1e+00,1.5E-01\n3.0e+00,4.0e+00\n"])
def test_a_first_auction_is_not_taken_for_a_header(tmp_path, text):
    (tmp_path / "values.csv").write_text(text)
    with pytest.raises(InputError, match="no header"):
        read_values(tmp_path / "values.csv", [])


def test_values_and_settings_may_be_given_by_name():
    result = compete({"b": Times(2), "a": Times}, {"a": [3, 3], "b": [2, 1]}, budgets={"b": 9, "a": 5})
    assert [(each.name, each.terms.budget, each.spend) for each in result.bidders] == [
        ("a", 5, 2),
        ("b", 9, 3),
    ]


def test_the_command(command, tmp_path):
    values = shared_values(2000, 2, seed=0)
    np.savetxt(tmp_path / "values.csv", values, delimiter=",", header="shoes,hats", comments="")
    line = "compete values.csv --bidder shoes --bidder hats --budget 200 --budget 400 --slot 1 --slot 0.5"
    line += " --reserve 0.3 --replace hats=mirror --report out.html"
    document = json.loads(command(*line.split(), "--json").stdout)
    result = compete("frontier", values, budgets=[200, 400], slots=[1, 0.5], reserve=0.3)
    assert document["bidders"][1]["regret"] == pytest.approx(result.bidders[1].regret)
    assert document["replacements"][0]["reward"]["mean"] == pytest.approx(
        result.replace(1, "mirror").reward.mean
    )
    assert "frontier to mirror" in (tmp_path / "out.html").read_text()


def test_small_shares_have_ticks_of_their_own(page, tmp_path):
    write_competition(
        compete(Times, {"a": [2] * 200, "b": [1] * 200}, budgets=203), tmp_path / "out.html", []
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "out.html").as_uri())
    chart = page.locator(".chart").last
    chart.evaluate("chart => Plotly.relayout(chart, {'yaxis.range': [-0.002, 0.012]})")
    ticks = chart.locator(".ytick").all_text_contents()
    assert "1%" in ticks and len(set(ticks)) == len(ticks) > 2


def test_the_page_opens_with_the_answer_and_keeps_names_as_text(page, tmp_path):
    names = ["<b>shoes</b>", "spring_sale_" * 16, *"abcdefgh"]
    values = {name: [value] * 200 for name, value in zip(names, [4, 2, 1, *[0] * 7], strict=True)}
    result = compete([f"{__name__}.Times:guard=off", *[Times] * 9], values, budgets=100)
    write_competition(result, tmp_path / "out.html", [result.replace(1, Times(3), seeds=2)])
    page.goto((tmp_path / "out.html").as_uri())
    answer = page.inner_text(".answer.warns p")
    assert answer.startswith("10 bidders paid 400.0") and answer.endswith("but 1 broke a limit.")
    assert page.inner_text("tr.broken td") == "<b>shoes</b> broke a limit"
    assert page.locator(".legendtext").first.text_content() == "<b>shoes</b>"
    assert "the 8 bidders that spent most" in page.inner_text("figcaption")
    # It pays 2 an auction, so it ends at four times its budget.
    assert page.locator(".chart").last.evaluate("chart => chart.data[0].y.at(-1)") == 3
    assert_fits_a_phone(page)
